// Reads IIIF documents from standard input, and prints how many resources of each type each holds.
import { normalize } from "@iiif/parser";
import { text } from "node:stream/consumers";

const counts = JSON.parse(await text(process.stdin)).map((document) => {
  const types = Object.entries(normalize(document).entities);
  return Object.fromEntries(types.map(([type, entities]) => [type, Object.keys(entities).length]));
});
console.log(JSON.stringify(counts));
