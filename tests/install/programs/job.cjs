"use strict";

module.exports = async (connect) => {
  async function refusal(url) {
    try {
      await connect(url).claim("billing");
      return "granted";
    } catch (error) {
      return error.constructor.name;
    }
  }

  const urls = process.argv.slice(2);
  for (const url of urls) console.log(await refusal(url));
  if (urls.length > 0) return;

  const client = connect();
  const machine = await client.machine();
  console.log(`${machine.nextId()} ${machine.nextId()}`);
  await client.withLease("billing", async (lease) => console.log(lease.token, await refusal()));
  await client.withLease("billing", (lease) => console.log(lease.token));
  await client.close();
};
