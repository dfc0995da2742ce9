// Part of the tests. Reads a JSON list of texts from a file, and prints what one library makes of each.
// Usage: node oracle.mjs bluesky|x FILE
import { readFileSync } from "node:fs";

const oracles = {
  async bluesky() {
    const { RichText } = await import("@atproto/api");
    return (text) => {
      const rich = new RichText({ text });
      rich.detectFacetsWithoutResolution();
      const facets = (rich.facets ?? []).map(({ index, features: [feature] }) => [
        index.byteStart,
        index.byteEnd,
        feature.$type.split("#")[1],
        feature.uri ?? feature.tag ?? feature.did,
      ]);
      return { length: rich.graphemeLength, facets };
    };
  },
  async x() {
    const { default: twitter } = await import("twitter-text");
    return (text) => twitter.parseTweet(text).weightedLength;
  },
};

const [name, file] = process.argv.slice(2);
const answer = await oracles[name]();
console.log(JSON.stringify(JSON.parse(readFileSync(file, "utf8")).map(answer)));
