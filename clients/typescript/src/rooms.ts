import { create } from "@bufbuild/protobuf";
import { EmptySchema } from "@bufbuild/protobuf/wkt";

import { within } from "./calls.js";
import type { CallOptions } from "./calls.js";
import * as wire from "./gen/troupe/rooms_pb.js";
import { Listeners } from "./listeners.js";
import type { Listener, Unsubscribe } from "./listeners.js";
import type { Replica } from "./replica.js";
import type { Session } from "./session.js";
import { States } from "./state.js";
import { Code, RpcError, toError } from "./status.js";
import type { Status } from "./status.js";

export interface JoinOptions extends CallOptions {
  /** The game's own message, from `encode`. */
  options?: Uint8Array;
}

export interface SearchOptions extends JoinOptions {
  filters?: Record<string, string>;
}

/** A seat in a room. The room's own messages go through the Session. */
export interface Room {
  /** As it was at the join. */
  readonly info: wire.RoomInfo;
  /** The client's number in this room. */
  readonly player: number;
  /** Empty unless the room is private. */
  readonly code: string;
  readonly team: number;
  /** This room's alone, so its listeners end with it. */
  readonly state: Replica;
  /** Gives the reason once the seat or the session is gone. It never rejects. */
  readonly left: Promise<Status>;
}

/** A place in a queue. */
export interface Ticket {
  readonly id: string;
  readonly queue: string;
  /** Gives the match's room once its state has arrived, or rejects with why the ticket ended. */
  matched(): Promise<Room>;
  /** Rejects with NotFound if the ticket has already ended or been matched. */
  cancel(options?: CallOptions): Promise<void>;
}

const stateName = "room";

function deferred<T>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}

/**
 * A session's room, ticket and party. Make one, before connecting. Requests reject with RpcError; after a timeout or an
 * abort the server may still have done it, and `current` tells.
 */
export class Rooms {
  readonly #states: States;
  readonly #joins: Listeners<[Room]>;
  readonly #tickets: Listeners<[Ticket]>;
  readonly #parties: Listeners<[wire.Party | undefined]>;
  #seat: { room: Room; leave: (why: Status) => void; claimed: boolean } | undefined;
  #lastSeatEnded: Status = { code: Code.RoomGone, message: "" };
  #queued: { ticket: Ticket; end: (outcome: Room | RpcError) => void } | undefined;
  #lastTicket: Ticket | undefined;
  #party: wire.Party | undefined;

  constructor(private readonly session: Session) {
    this.#states = States.of(session);
    this.#joins = new Listeners(session.settings.onError);
    this.#tickets = new Listeners(session.settings.onError);
    this.#parties = new Listeners(session.settings.onError);
    session.on(wire.RoomJoinedSchema, (joined) => this.#seated(joined));
    session.on(wire.RoomLeftSchema, ({ code, message }) => {
      this.#unseat({ code, message });
      this.#states.retire(stateName);
    });
    session.on(wire.QueueTicketSchema, (ticket) => this.#enqueued(ticket));
    session.on(wire.TicketEndedSchema, (ended) => {
      if (ended.id === this.#queued?.ticket.id) this.#dequeue(ended);
    });
    session.on(wire.PartySchema, (party) => this.#parties.emit((this.#party = party.code ? party : undefined)));
    session.onClose((why) => {
      this.#unseat(why);
      this.#dequeue({ code: Code.Unavailable, message: "the session ended" });
      this.#party = undefined;
    });
  }

  get current(): Room | undefined {
    return this.#seat?.room;
  }

  /** It may be the party leader's. */
  get ticket(): Ticket | undefined {
    return this.#queued?.ticket;
  }

  get party(): wire.Party | undefined {
    return this.#party;
  }

  /** For every seat, asked for or not. It runs before the room's first message and its state. */
  onJoin(listener: Listener<[Room]>): Unsubscribe {
    return this.#joins.add(listener);
  }

  onTicket(listener: Listener<[Ticket]>): Unsubscribe {
    return this.#tickets.add(listener);
  }

  onParty(listener: Listener<[wire.Party | undefined]>): Unsubscribe {
    return this.#parties.add(listener);
  }

  /** Each way of joining ends when the room's state has arrived. After a new login it gives the seat that was kept. */
  joinOrCreate(type: string, { filters, options, ...call }: SearchOptions = {}): Promise<Room> {
    const asked = this.session.call(wire.JoinOrCreateSchema, wire.RoomJoinedSchema, { type, filters, options }, call);
    return this.#enter(asked, call, ({ info }) => info.type === type);
  }

  create(type: string, { filters, options, isPrivate, ...call }: SearchOptions & { isPrivate?: boolean } = {}) {
    const request = { type, filters, options, isPrivate };
    return this.#enter(
      this.session.call(wire.CreateRoomSchema, wire.RoomJoinedSchema, request, call),
      call,
      () => false,
    );
  }

  join(id: string, { options, ...call }: JoinOptions = {}): Promise<Room> {
    const asked = this.session.call(wire.JoinRoomSchema, wire.RoomJoinedSchema, { id, options }, call);
    return this.#enter(asked, call, ({ info }) => info.id === id);
  }

  joinByCode(code: string, { options, ...call }: JoinOptions = {}): Promise<Room> {
    const asked = this.session.call(wire.JoinByCodeSchema, wire.RoomJoinedSchema, { code, options }, call);
    return this.#enter(asked, call, (room) => room.code !== "" && room.code === code);
  }

  /** The seat that this login has taken over, if the user had one. Ask after connecting, before a join or a queue. */
  async rejoin(call: CallOptions = {}): Promise<Room | undefined> {
    const { room } = await this.session.call(wire.AskRoomSchema, wire.RoomJoinedSchema, {}, call);
    return room && this.#claim(call);
  }

  async leave(call?: CallOptions): Promise<void> {
    await this.session.call(wire.LeaveRoomSchema, EmptySchema, {}, call);
  }

  /** One page. For the next, pass this one's `next` as `after`. */
  list(
    type: string,
    { filters, limit, after, ...call }: Omit<SearchOptions, "options"> & { limit?: number; after?: bigint } = {},
  ): Promise<wire.RoomList> {
    return this.session.call(wire.ListRoomsSchema, wire.RoomListSchema, { type, filters, limit, after }, call);
  }

  async enqueue(queue: string, { filters, options, ...call }: SearchOptions = {}): Promise<Ticket> {
    const { id } = await this.session.call(
      wire.EnqueueSchema,
      wire.QueueTicketSchema,
      { queue, filters, options },
      call,
    );
    if (this.#lastTicket?.id !== id) throw new RpcError(Code.Internal, "the server did not announce the ticket");
    return this.#lastTicket;
  }

  createParty(call?: CallOptions): Promise<wire.Party> {
    return this.session.call(wire.CreatePartySchema, wire.PartySchema, {}, call);
  }

  joinParty(code: string, { options, ...call }: JoinOptions = {}): Promise<wire.Party> {
    return this.session.call(wire.JoinPartySchema, wire.PartySchema, { code, options }, call);
  }

  async leaveParty(call?: CallOptions): Promise<void> {
    await this.session.call(wire.LeavePartySchema, EmptySchema, {}, call);
  }

  async #enter(asked: Promise<unknown>, call: CallOptions, wanted: (kept: Room) => boolean): Promise<Room> {
    try {
      await asked;
    } catch (error) {
      const kept = this.#seat?.claimed === false && wanted(this.#seat.room);
      if (!(kept && error instanceof RpcError && error.code === Code.AlreadyJoined)) throw error;
    }
    return this.#claim(call);
  }

  #claim(call: CallOptions): Promise<Room> {
    if (!this.#seat) throw leftEarly(this.#lastSeatEnded);
    this.#seat.claimed = true;
    return this.#synced(this.#seat.room, call);
  }

  async #synced(room: Room, { timeoutMs = this.session.settings.callTimeoutMs, signal }: CallOptions = {}) {
    if (room.state.synced) return room;
    const updated = deferred<undefined>();
    const stop = room.state.onUpdate(() => updated.resolve(undefined));
    const first = Promise.race([room.left, updated.promise]);
    const why = await within(first, "the room's state", { timeoutMs, signal }).finally(stop);
    if (why) throw leftEarly(why);
    return room;
  }

  #seated({ room: info = create(wire.RoomInfoSchema), player, code, team }: wire.RoomJoined): void {
    this.#unseat({ code: Code.Moved, message: "the client has another seat" });
    this.#states.retire(stateName);
    const left = deferred<Status>();
    const room = { info, player, code, team, state: this.#states.replica(stateName), left: left.promise };
    this.#seat = { room, leave: left.resolve, claimed: this.#queued !== undefined };
    this.#joins.emit(room);
  }

  #unseat(why: Status): void {
    this.#seat?.leave(why);
    this.#seat = undefined;
    this.#lastSeatEnded = why;
  }

  #enqueued({ id, queue }: wire.QueueTicket): void {
    this.#dequeue({ code: Code.Cancelled, message: "the client has another ticket" });
    const ended = deferred<Room | RpcError>();
    const ticket: Ticket = {
      id,
      queue,
      matched: async () => {
        const outcome = await ended.promise;
        if (outcome instanceof RpcError) throw outcome;
        return this.#synced(outcome);
      },
      cancel: async (call) => void (await this.session.call(wire.CancelTicketSchema, EmptySchema, { id }, call)),
    };
    this.#queued = { ticket, end: ended.resolve };
    this.#tickets.emit((this.#lastTicket = ticket));
  }

  #dequeue(why: Status): void {
    this.#queued?.end(why.code === Code.Ok ? (this.current ?? leftEarly(this.#lastSeatEnded)) : toError(why));
    this.#queued = undefined;
  }
}

function leftEarly({ code, message }: Status): RpcError {
  return new RpcError(code || Code.Cancelled, message || "the client left the room while joining it");
}
