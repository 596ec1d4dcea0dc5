import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";

import { Code, redirectTarget, Rooms, RpcError } from "@troupe/client";
import type { Room } from "@troupe/client";

import { DrainSchema, GuestSchema, ScoreSchema } from "./gen/peer_pb.js";
import { connect, newSession, schemes, startPeer } from "./harness.js";

// A cluster's matchmaker starts a moment after its first node.
async function joinOnceMatchmaking(rooms: Rooms): Promise<Room> {
  for (;;) {
    try {
      return await rooms.joinOrCreate("table");
    } catch (error) {
      if (!(error instanceof RpcError && error.code === Code.Unavailable)) throw error;
      await delay(20);
    }
  }
}

for (const scheme of schemes) {
  test(`${scheme}: a draining gate sends its players, seats and all, and its newcomers to another`, async (t) => {
    assert.ok(process.env.ETCD_URL, "this test needs an etcd: run ./dev check typescript");
    const cluster = [`--cluster.etcd=${process.env.ETCD_URL}`, `--cluster.prefix=/${process.pid}-${scheme}`];
    const staying = await startPeer(t, scheme, ...cluster);
    const draining = await startPeer(t, scheme, ...cluster, "--cluster.scenes=gate");

    const first = newSession(t, { token: "ada" });
    const rooms = new Rooms(first);
    await first.connect(draining.url);
    const before = await joinOnceMatchmaking(rooms);
    await first.call(ScoreSchema, GuestSchema, { points: 4 });
    first.send(DrainSchema, {});
    const target = redirectTarget(await first.closed, first.url);
    assert.equal(target, staying.url);

    // The gate stays until Ada has logged in again.
    assert.equal((await connect(t, draining.url)).url, staying.url);

    const second = newSession(t, { token: "ada" });
    const kept = new Rooms(second);
    await second.connect(target);
    const after = await kept.rejoin();
    assert.deepEqual([after?.info.id, after?.player], [before.info.id, before.player]);
    assert.equal((await second.call(ScoreSchema, GuestSchema, { points: 1 })).score, 5);
  });
}
