// The client's CPU time for each unit of a job, at a usual size and at ten times that. `./dev check growth` runs it,
// and judges the lines that it prints.
import assert from "node:assert/strict";

import { Session, States } from "@troupe/client";

import { EchoSchema, EditSchema, NumberSchema, ThingSchema, ViewSchema } from "./gen/peer_pb.js";
import { startPeer, until } from "./harness.js";

async function calls(session: Session, count: number, bytes = 32): Promise<void> {
  const payload = new Uint8Array(bytes);
  const replies = await Promise.all(
    Array.from({ length: count }, () => session.call(EchoSchema, EchoSchema, { payload })),
  );
  assert.ok(replies.every((reply) => reply.payload.length === bytes));
}

async function largeMessages(session: Session, kilobytes: number): Promise<void> {
  await calls(session, 1, kilobytes * 1000);
}

async function replica(session: Session, count: number): Promise<void> {
  const things = States.of(session).replica("things");
  const keys = Array.from({ length: count }, (_, index) => BigInt((index * 7919) % count));
  const all = (aUint32: number) => Object.fromEntries(keys.map((key) => [key.toString(), { aUint32 }]));
  let events = 0;
  things.onAdd(ThingSchema, () => ++events);
  things.onChange(ThingSchema, () => ++events);
  things.onRemove(ThingSchema, () => ++events);
  session.send(ViewSchema, { on: true });
  for (const [index, edit] of [{ things: all(1) }, { things: all(2) }, { removed: keys }].entries()) {
    session.send(EditSchema, { ...edit, version: index + 1 });
    await until(things, () => things.get(NumberSchema)?.value === index + 1);
  }
  assert.equal(events, 3 * count);
}

const jobs = [
  ["a call, all in flight", 1000, calls],
  ["echo a KB of one message", 100, largeMessages],
  ["add, change and remove an object", 1000, replica],
] as const;

// Not under node:test, whose hooks make each promise several times as dear. The exit stops the peer.
const { url } = await startPeer({ after: () => undefined }, "ws", "--limits.frames-per-second", "0");
for (const [name, usual, job] of jobs) {
  const best = [Infinity, Infinity];
  // The sizes take turns, so that both are timed after the JIT compiler has done its work.
  for (let run = 0; run < 10; ++run) {
    const size = run % 2 === 0 ? usual : 10 * usual;
    const session = new Session();
    await session.connect(url);
    const before = process.cpuUsage();
    await job(session, size);
    const { user, system } = process.cpuUsage(before);
    best[run % 2] = Math.min(best[run % 2] ?? Infinity, (user + system) / size);
    await session.close();
  }
  console.log(`figures ${JSON.stringify([name, usual, ...best])}`);
}
process.exit();
