// IDs as primary keys under Node's cluster, at http://127.0.0.1:$PORT.

import cluster from "node:cluster";
import { createServer } from "node:http";
import { connect, Disabled } from "fencepost";

const WORKERS = 3;

if (cluster.isPrimary) {
  const workers = Array.from({ length: WORKERS }, () => cluster.fork());
  cluster.on("listening", (_, { port }) => console.log(`listening at http://127.0.0.1:${port}`));
  process.once("SIGTERM", () => {
    for (const worker of workers) worker.process.kill("SIGTERM");
  });
} else {
  const machine = await connect().machine({ pool: "orders" });

  const server = createServer((_, response) => {
    try {
      // As a string, since JSON has no bigint.
      const order = { id: String(machine.nextId()), worker: process.pid };
      response.writeHead(201, { "Content-Type": "application/json" }).end(JSON.stringify(order));
    } catch (error) {
      if (!(error instanceof Disabled)) throw error;
      response.writeHead(503, { "Retry-After": "1" }).end();
    }
  }).listen(Number(process.env.PORT ?? 8000), "127.0.0.1");

  // Finish the requests, and release before exiting: under systemd a worker gets SIGTERM twice, and
  // the second could kill it inside its exit hooks.
  process.on("SIGTERM", () => server.close(() => machine.release().then(() => process.exit())));
}
