// Servers, relays and sessions that last as long as one test. Everything is on loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as net from "node:net";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";

import { Session } from "@troupe/client";
import type { Replica, SessionOptions } from "@troupe/client";

const bin = process.env.BIN ?? fileURLToPath(new URL("../../../build/release/bin", import.meta.url));

// Node 18 has no --test-timeout. Leaving by exit() also stops the servers.
setTimeout(() => {
  console.error("the tests are stuck");
  process.exit(1);
}, 120_000).unref();
process.once("SIGTERM", () => process.exit(1));

export const schemes = ["ws", "tcp"] as const;

/** Starts tests/typescript/peer.cpp. */
export async function startPeer(t: Pick<TestContext, "after">, scheme = "ws", ...flags: string[]) {
  const child = spawn(`${bin}/typescript-peer`, ["--listen", `${scheme}://127.0.0.1:0`, ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  t.after(() => {
    process.off("exit", kill);
    kill();
  });
  const url = await new Promise<string>((resolve, reject) => {
    child.on("error", reject).on("exit", () => reject(new Error("typescript-peer did not start")));
    createInterface(child.stdout).on("line", (line) => {
      const found = /listening on (\S+)/.exec(line)?.[1];
      if (found) resolve(found);
    });
  });
  return { url, child };
}

/** A session that fails the test if it reports an error, unless the options have an onError. */
export function newSession(t: TestContext, options: SessionOptions = {}): Session {
  const errors: unknown[] = [];
  const session = new Session({ onError: (error) => errors.push(error), ...options });
  t.after(() => {
    void session.close();
    assert.deepEqual(errors, []);
  });
  return session;
}

export async function connect(t: TestContext, url: string, options?: SessionOptions): Promise<Session> {
  const session = newSession(t, options);
  await session.connect(url);
  return session;
}

/** Listens on a free port, and gives it. */
export async function listen(t: TestContext, accept: (socket: net.Socket) => void): Promise<number> {
  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => socket.destroy()));
    accept(socket);
  });
  const sockets = new Set<net.Socket>();
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as net.AddressInfo).port;
}

/** Carries bytes to a server, until a test breaks it. */
export class Relay {
  url = "";
  target = "";
  /** While false, new connections are reset. */
  online = true;
  /** A link is cut, in mid-frame as likely as not, once it has carried this many bytes. */
  lifeBytes = () => Infinity;
  readonly #links = new Set<{ cut: () => void; wedged: boolean }>();

  static async to(t: TestContext, target: string): Promise<Relay> {
    const relay = new Relay();
    relay.target = target;
    relay.url = `${new URL(target).protocol}//127.0.0.1:${await listen(t, (near) => relay.#carry(near))}`;
    return relay;
  }

  cut(): void {
    for (const link of this.#links) link.cut();
  }

  /** The current links fall silent, and neither end is told. */
  wedge(): void {
    for (const link of this.#links) link.wedged = true;
  }

  #carry(near: net.Socket): void {
    if (!this.online) return void near.destroy();
    const far = net.connect({ host: "127.0.0.1", port: Number(new URL(this.target).port), noDelay: true });
    const cut = () => {
      this.#links.delete(link);
      near.destroySoon();
      far.destroySoon();
    };
    const link = { cut, wedged: false };
    this.#links.add(link);
    let left = this.lifeBytes();
    const pipe = (from: net.Socket, to: net.Socket) => {
      from.on("error", cut).on("close", cut);
      from.on("data", (bytes: Buffer) => {
        if (link.wedged || left <= 0 || !to.writable) return;
        to.write(bytes.subarray(0, left));
        if ((left -= bytes.length) <= 0) cut();
      });
    };
    pipe(near, far);
    pipe(far, near);
  }
}

/** Values as they arrive, to await. */
export class Inbox<T> {
  readonly all: T[] = [];
  #wake: (() => void) | undefined;

  readonly push = (value: T): void => {
    this.all.push(value);
    this.#wake?.();
  };

  /** The first `count`, once there are that many. */
  async first(count: number): Promise<T[]> {
    await this.until(() => this.all.length >= count);
    return this.all.slice(0, count);
  }

  /** Tries the condition after each arrival. */
  async until(condition: () => unknown): Promise<void> {
    while (!condition()) await new Promise<void>((resolve) => (this.#wake = resolve));
  }
}

/** The next event of a kind: `await next((listener) => session.onDrop(listener))`. */
export function next<T = void>(subscribe: (listener: (value: T) => void) => unknown): Promise<T> {
  return new Promise((resolve) => subscribe(resolve));
}

/** Tries the condition now, and after each update. */
export async function until(replica: Replica, condition: () => unknown): Promise<void> {
  const updates = new Inbox<undefined>();
  const stop = replica.onUpdate(() => updates.push(undefined));
  await updates.until(condition).finally(stop);
}

/** Repeatable numbers from 0 up to a bound. */
export function seeded(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => (state = (state * 48271) % 0x7fffffff) % bound;
}
