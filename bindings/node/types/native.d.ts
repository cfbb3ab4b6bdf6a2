// The addon in ../src. It is private to this package. Options and most results are JSON text.

import type * as api from "./index.js";

interface Opaque<Kind> {
  readonly opaque: Kind;
}

export type Handles = {
  [Kind in
    | "Client"
    | "Lease"
    | "Machine"
    | "Layout"
    | "Cipher"
    | "Fence"
    | "Watch"
    | "Group"]: Opaque<Kind>;
};

type Host = Opaque<"Host">;
type Client = Handles["Client"];
type Lease = Handles["Lease"];
type Group = Handles["Group"];
type Machine = Handles["Machine"];
type Layout = Handles["Layout"];
type Cipher = Handles["Cipher"];

/** A future or a queue. It must be polled to its end, or cancelled. */
export type Task = number & Opaque<"Task">;

export interface ErrorProperties {
  kind: api.ErrorKind;
  message: string;
  reason: api.Reason;
  operation: string | null;
  holder: api.Entry | null;
  /** The key of a plug-in's exception in `references`. */
  cause: number | null;
}

export type ClientProperties = Pick<api.Client, "namespace" | "owner" | "url" | "capabilities">;
export type LeaseProperties = [
  row: number,
  name: string,
  token: number,
  owner: string,
  purpose: string | null,
  metadata: Record<string, string>,
  acquiredAtMs: number,
  index: number | null,
  namespace: string,
];
export type LayoutProperties = Omit<api.Layout, "decode" | "firstIdAt">;

/** An option of a claim, a machine or a group, under the core's name. */
export interface CoreOption {
  name: string;
  type: "duration" | "flag" | "number" | "text" | "metadata" | "ids" | "layout" | "strategy";
}

export interface CoreDefaults {
  claim: CoreOption[];
  machine: CoreOption[];
  shards: CoreOption[];
  pool: string;
  nonce_bits: number;
  nonce_widths: number[];
  nonce_kind: NonNullable<api.NonceOptions["kind"]>;
  conflict_guard: boolean;
  deterministic: boolean;
  loss_reason: Exclude<api.Reason, "released">;
  max_text_bytes: number;
  exit_limit_ms: number;
}

export type PluginMessage =
  | { type: "call"; serial: number; key: number; method: string; arguments: unknown[] }
  | { type: "abandon" | "forget"; key: number };

export interface Addon {
  coreDefaults(): string;
  start(asyncResource: { hasRef(): boolean }, onWake: () => void): Host;
  poll(host: Host, task: Task): string | Lease | Lease[] | Group | Machine | null;
  cancel(host: Host, task: Task): void;
  takeWoken(host: Host): Task[];
  park(host: Host, limitMs: number): void;
  keepAlive(host: Host, keep: boolean): void;
  logs(host: Host, verbose: boolean): Task;
  fastCalls(host: Host): {
    leaseHeld(row: number): true | undefined;
    tryNextId(row: number): true | undefined;
    idBuffer: ArrayBuffer;
  };

  pluginMessages(host: Host): Task;
  pluginAnswer(host: Host, serial: number, value: string): void;
  pluginFail(host: Host, serial: number, failure: string): void;
  pluginReport(host: Host, serial: number, name: string | null, token: number | null): void;
  closePluginCalls(host: Host): void;

  connect(host: Host, options: string): Client;
  clientProperties(client: Client): string;
  clientValidate(client: Client, name: string, exported: string): Task;
  clientAssertCurrent(client: Client, name: string, exported: string, operation: string): Task;
  clientRelease(client: Client, name: string, exported: string): Task;
  clientHolder(client: Client, name: string): Task;
  clientExplain(client: Client, name: string): Task;
  clientList(client: Client, prefix: string): Task;
  clientRevoke(client: Client, name: string): Task;
  clientWatch(client: Client, name: string): Handles["Watch"];
  watchNext(watch: Handles["Watch"]): Task;
  clientMachines(client: Client, pool: string): Task;
  clientPools(client: Client): Task;
  clientRevokeMachine(client: Client, pool: string, id: number): Task;
  clientEvents(client: Client): Task;
  clientStats(client: Client): string;
  clientDiagnose(client: Client): Task;
  clientSchema(client: Client): string | null;
  clientApplySchema(client: Client): Task;
  clientClose(client: Client): Task;
  setUnavailable(client: Client, unavailable: boolean): void;
  checkBackend(client: Client): Task;
  checkStrategy(client: Client, strategy: string): Task;

  claim(client: Client, name: string, purpose: string | null, options: string): Task;
  adopt(client: Client, name: string, ticket: string, options: string): Task;
  claimPermit(client: Client, name: string, limit: number, options: string): Task;
  claimAll(client: Client, names: string[], options: string): Task;
  claimRead(client: Client, name: string, options: string): Task;
  claimWrite(client: Client, name: string, options: string): Task;

  shards(client: Client, name: string, count: number, options: string): Task;
  groupNext(group: Group): Task;
  groupLeasesExcept(group: Group, known: number[]): Lease[];
  groupClosed(group: Group): boolean;
  groupClose(group: Group): Task;

  leaseProperties(lease: Lease): string;
  leaseRemaining(lease: Lease): number;
  leaseReason(lease: Lease): api.Reason | null;
  leaseLoss(lease: Lease): api.Reason | null;
  leaseCheckNotLost(lease: Lease): void;
  leaseCheck(lease: Lease, operation?: string): void;
  leaseHeartbeat(lease: Lease): void;
  leaseValidate(lease: Lease): Task;
  leaseAssertCurrent(lease: Lease, operation: string): Task;
  leaseWaitLost(lease: Lease): Task;
  leaseRecalled(lease: Lease): boolean;
  leaseWaitRecalled(lease: Lease): Task;
  leaseDetach(lease: Lease, ttlMs: number): Task;
  leaseRelease(lease: Lease): Task;
  leaseExport(lease: Lease): string;
  loseLease(lease: Lease, reason: string): void;

  machine(client: Client, layout: Layout, options: string): Task;
  machineProperties(machine: Machine): string;
  machineId(machine: Machine): number;
  machineHeld(machine: Machine): boolean;
  machineRemaining(machine: Machine): number;
  machineWindow(machine: Machine): string;
  machineNextId(machine: Machine): bigint;
  checkBatch(count: number): void;
  machineFillIds(machine: Machine, ids: BigUint64Array, cipher?: Cipher): void;
  machineFillNonces(
    machine: Machine,
    bits: number,
    isCounter: boolean,
    nonces: Uint8Array,
    cipher?: Cipher,
  ): void;
  machineReady(machine: Machine, timeoutMs?: number): Task;
  machineFirstUse(machine: Machine): Task;
  machineEvents(machine: Machine): Task;
  machineRelease(machine: Machine): Task;
  loseMachine(machine: Machine, reason: string): void;

  layoutNew(options: string): Layout;
  layoutPreset(name: string): string;
  layoutProperties(layout: Layout): string;
  layoutDecodeId(layout: Layout, id: bigint): Omit<api.Decoded, "time">;
  layoutDecodeNonce(layout: Layout, nonce: Uint8Array): Omit<api.Decoded, "time">;
  layoutFirstIdAt(layout: Layout, unixMs: number): bigint;
  cipherNew(baseKey: Uint8Array, cipher64?: string): Cipher;
  cipherId(cipher: Cipher, encrypts: boolean, id: bigint): bigint;
  cipherNonce(cipher: Cipher, encrypts: boolean, nonce: Uint8Array): Buffer;
  fenceNew(): Handles["Fence"];
  fenceAdmit(fence: Handles["Fence"], name: string, token: number): void;
}
