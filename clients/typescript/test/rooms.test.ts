import assert from "node:assert/strict";
import { test } from "node:test";
import type { TestContext } from "node:test";

import { Code, encode, Rooms } from "@troupe/client";
import type { Room, Ticket } from "@troupe/client";

import { GuestSchema, HandSchema, OverturnSchema, ScoreSchema } from "./gen/peer_pb.js";
import { newSession, next, Relay, startPeer, until } from "./harness.js";

async function logIn(t: TestContext, url: string, name: string) {
  const session = newSession(t, { token: name });
  const rooms = new Rooms(session);
  await session.connect(url);
  const score = (points: number) => session.call(ScoreSchema, GuestSchema, { points });
  return { session, rooms, score, as: { options: encode(GuestSchema, { name }) } };
}

async function threePlayers(t: TestContext) {
  const { url } = await startPeer(t);
  return Promise.all([logIn(t, url, "ada"), logIn(t, url, "bo"), logIn(t, url, "cy")]);
}

const names = (room: Room) => [...room.state.all(GuestSchema).values()].map(({ name }) => name).join();
const cards = (room: Room) => [...room.state.all(HandSchema).values()].map(({ card }) => card).join();

test("players share a room's state, but not each other's secrets", async (t) => {
  const [ada, bo] = await threePlayers(t);
  const first = await ada.rooms.joinOrCreate("table", ada.as);
  assert.equal(names(first), "ada");
  const second = await bo.rooms.joinOrCreate("table", bo.as);
  assert.equal(second.info.id, first.info.id);
  assert.equal(names(second), "ada,bo");

  assert.equal((await bo.score(3)).score, 3);
  await until(first.state, () => first.state.get(GuestSchema, second.player)?.score === 3);
  assert.deepEqual([cards(first), cards(second)], ["ada's ace", "bo's ace"]);

  await bo.rooms.leave();
  assert.equal((await second.left).code, Code.Ok);
  assert.deepEqual([bo.rooms.current, second.state.size], [undefined, 0]);
  await until(first.state, () => names(first) === "ada");
});

test("a room's listeners end with it", async (t) => {
  const [ada] = await threePlayers(t);
  const first = await ada.rooms.create("table", ada.as);
  const added: string[] = [];
  first.state.onAdd(GuestSchema, (_, { name }) => added.push(name));
  ada.session.send(OverturnSchema, {});
  assert.deepEqual(await first.left, { code: 1001, message: "overturned" });
  const second = await ada.rooms.create("table", ada.as);
  assert.deepEqual([names(second), names(first), added], ["ada", "", ["ada"]]);
  void ada.session.close();
  await second.left;
});

test("rooms are found by filter, list, id and code", async (t) => {
  const [ada, bo, cy] = await threePlayers(t);
  const listed = await ada.rooms.joinOrCreate("table", { filters: { mode: "a" } });
  const hidden = await bo.rooms.create("table", { filters: { mode: "a" }, isPrivate: true });
  const ids = async (mode: string) => (await cy.rooms.list("table", { filters: { mode } })).rooms.map(({ id }) => id);
  assert.deepEqual([await ids("a"), await ids("b")], [[listed.info.id], []]);

  assert.equal((await cy.rooms.joinByCode(hidden.code)).info.id, hidden.info.id);
  await cy.rooms.leave();
  assert.equal((await cy.rooms.join(listed.info.id)).info.properties.mode, "a");
  await bo.rooms.leave();
  await assert.rejects(bo.rooms.join(listed.info.id), { code: Code.RoomFull });
});

test("a join that cannot be had gets a typed error", async (t) => {
  const [{ rooms }] = await threePlayers(t);
  await assert.rejects(rooms.joinOrCreate("chair"), { code: Code.InvalidArgument });
  await assert.rejects(rooms.joinOrCreate("table", { filters: { mode: "z" } }), { code: Code.InvalidArgument });
  await assert.rejects(rooms.joinOrCreate("table", { signal: AbortSignal.abort() }), { code: Code.Cancelled });
  const options = encode(GuestSchema, { name: "nobody" });
  await assert.rejects(rooms.joinOrCreate("table", { options }), { code: 1000, message: "nobody may not play" });
  assert.equal(rooms.current, undefined);
  await rooms.joinOrCreate("table");
  await assert.rejects(rooms.joinOrCreate("table"), { code: Code.AlreadyJoined });
});

test("a dropped player keeps the seat, and catches up", async (t) => {
  const { url } = await startPeer(t);
  const relay = await Relay.to(t, url);
  const [ada, bo] = [await logIn(t, relay.url, "ada"), await logIn(t, url, "bo")];
  const [hers, his] = [await ada.rooms.joinOrCreate("table", ada.as), await bo.rooms.joinOrCreate("table", bo.as)];
  relay.online = false;
  relay.cut();
  await until(his.state, () => his.state.get(GuestSchema, hers.player)?.away);
  await bo.score(5);
  const scored = ada.score(2);
  relay.online = true;
  await scored;
  const summary = ({ state }: Room) => [...state.all(GuestSchema).values()].map((it) => [it.score, it.away]).join();
  for (const room of [hers, his]) await until(room.state, () => summary(room) === "2,false,5,false");
  assert.equal(ada.rooms.current, hers);
});

test("after a new login, joinOrCreate gives the seat that was kept", async (t) => {
  const { url } = await startPeer(t);
  const old = await logIn(t, url, "ada");
  const before = await old.rooms.joinOrCreate("table", old.as);
  await old.score(4);
  const after = await (await logIn(t, url, "ada")).rooms.joinOrCreate("table");
  assert.deepEqual([after.info.id, after.player], [before.info.id, before.player]);
  assert.deepEqual([after.state.get(GuestSchema, after.player)?.score, cards(after)], [4, "ada's ace"]);
  assert.equal((await before.left).code, Code.Replaced);
});

test("rejoin gives a new login its match, and nothing to a user who has no seat", async (t) => {
  const { url } = await startPeer(t);
  const [ada, bo] = [await logIn(t, url, "ada"), await logIn(t, url, "bo")];
  assert.equal(await ada.rooms.rejoin(), undefined);
  await bo.rooms.enqueue("duel", bo.as);
  const before = await (await ada.rooms.enqueue("duel", ada.as)).matched();
  const after = await (await logIn(t, url, "ada")).rooms.rejoin();
  assert.ok(after);
  assert.deepEqual([after.info.id, after.player, cards(after)], [before.info.id, before.player, "ada's ace"]);
});

test("the state that a room closes with arrives before the seat is gone", async (t) => {
  const [ada] = await threePlayers(t);
  const room = await ada.rooms.create("table", ada.as);
  const scores: number[] = [];
  room.state.onChange(GuestSchema, (_, { score }) => scores.push(score));
  ada.session.send(OverturnSchema, {});
  await room.left;
  assert.deepEqual(scores, [99]);
});

test("a ticket is matched, or cancelled, or ends with its session", async (t) => {
  const [ada, bo, cy] = await threePlayers(t);
  const cancelled = await cy.rooms.enqueue("duel");
  assert.equal(cy.rooms.ticket, cancelled);
  await cancelled.cancel();
  await assert.rejects(cancelled.matched(), { code: Code.Cancelled });

  const tickets = [await ada.rooms.enqueue("duel", ada.as), await bo.rooms.enqueue("duel", bo.as)] as const;
  const [hers, his] = await Promise.all([tickets[0].matched(), tickets[1].matched()]);
  assert.deepEqual([hers.info.id, hers.team + his.team, cards(hers)], [his.info.id, 1, "ada's ace"]);
  assert.equal(ada.rooms.ticket, undefined);
  await assert.rejects(tickets[0].cancel(), { code: Code.NotFound });

  const orphan = await cy.rooms.enqueue("duel");
  void cy.session.close();
  await assert.rejects(orphan.matched(), { name: "RpcError" });
});

test("a party follows its leader into a match", async (t) => {
  const [ada, bo] = await threePlayers(t);
  const { code } = await ada.rooms.createParty();
  assert.deepEqual((await bo.rooms.joinParty(code, bo.as)).users, ["ada", "bo"]);
  const followed = next<Ticket>((listener) => bo.rooms.onTicket(listener));
  const hers = await (await ada.rooms.enqueue("pairs", ada.as)).matched();
  const his = await (await followed).matched();
  assert.deepEqual([his.info.id, cards(his)], [hers.info.id, "bo's ace"]);

  assert.equal(bo.rooms.party?.code, code);
  await bo.rooms.leaveParty();
  assert.equal(bo.rooms.party, undefined);
});
