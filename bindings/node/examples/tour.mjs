// Makes an ID, owns a name, and shows the token stopping a former owner.

import { connect, Fence, FenceLost, STATE_COMMIT } from "fencepost";

const client = connect();

const machine = await client.machine();
const id = machine.nextId();
console.log(`machine ${machine.id} made ID ${id} at ${machine.decode(id).time.toISOString()}`);

const resource = new Fence();
const former = await client.claim("billing");

await client.withLease("billing", { supersede: true }, async (lease) => {
  await lease.assertCurrent(STATE_COMMIT);
  resource.admit(lease.name, lease.token);
  console.log(`token ${lease.token} was admitted`);
});

try {
  resource.admit(former.name, former.token);
} catch (error) {
  if (!(error instanceof FenceLost)) throw error;
  console.log(`token ${former.token} was refused: ${error.reason}`);
}

await client.close();
