// @ts-check
// Runs a PDS and its identity directory on loopback: node serve.mjs DATA_DIR PORT
import { randomBytes } from "node:crypto";
import { PDS } from "@atproto/pds";
import plc from "@did-plc/server";

/**
 * Neither server has a setting for its host, and both would listen on every interface.
 * @param {{ app: { listen: Function } }} server
 */
function keepOnLoopback({ app }) {
  const listen = app.listen.bind(app);
  app.listen = (/** @type {number} */ port) => listen(port, "127.0.0.1");
}

const [dataDirectory, port] = process.argv.slice(2);
const secret = () => randomBytes(32).toString("hex");

const directory = plc.PlcServer.create({ db: plc.Database.mock(), port: 0 });
keepOnLoopback(directory);
const { port: directoryPort } = /** @type {import("node:net").AddressInfo} */ ((await directory.start()).address());

const pds = await PDS.fromEnv({
  devMode: true,
  port: Number(port),
  dataDirectory,
  blobstoreDiskLocation: `${dataDirectory}/blobs`,
  // The limit on Bluesky's own hosts.
  blobUploadLimit: 50 * 1024 * 1024,
  didPlcUrl: `http://127.0.0.1:${directoryPort}`,
  inviteRequired: false,
  adminPassword: secret(),
  jwtSecret: secret(),
  plcRotationKeyK256PrivateKeyHex: secret(),
});
keepOnLoopback(pds);
await pds.start();
console.log("PDS ready");
