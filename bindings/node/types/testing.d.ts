import type { Client } from "./client.js";
import type { Reason } from "./errors.js";
import type { Lease } from "./lease.js";
import type { BuiltInStrategy, Machine } from "./machine.js";
import type { Backend, Strategy } from "./plugins.js";

/** Faults on the spot, for unit tests of your own lease-lost path. */
export namespace testing {
  /** Its guard closes at once, its listeners are told, and its name is freed. */
  function loseLease(lease: Lease, reason?: Reason): void;
  /** It then acquires again, as it would after a real loss. */
  function loseMachine(machine: Machine, reason?: Reason): void;
  /** Makes every request of this client fail `Unavailable`, or work again. */
  function setUnavailable(client: Client, unavailable?: boolean): void;
}

/** One promise of a contract. */
export interface Property {
  name: string;
  outcome: "passed" | "failed" | "not_offered";
  /** Why it failed. */
  reason: string | null;
}

export interface Report {
  /** Whether no property failed. */
  passed: boolean;
  properties: Property[];
  /** A table for people. */
  toString(): string;
}

/** Tells whether a plug-in keeps its contract. Each check takes a few seconds. */
export namespace conformance {
  function checkBackend(subject: Client | Backend): Promise<Report>;
  /** A built-in strategy takes its IDs from `client`, by default a new one on `memory:`. */
  function checkStrategy(
    strategy: BuiltInStrategy | Strategy<any>,
    client?: Client,
  ): Promise<Report>;
}
