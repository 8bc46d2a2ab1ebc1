// Confirms a takedown or publication rule, showing what a dry run reports as affected.

import { postData } from "./api.js";

const MAX_LISTED_MANIFESTS = 8;

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function describeImpact({ pictures, manifests, affected, overruled, pages }) {
  const listed = affected.slice(0, MAX_LISTED_MANIFESTS);
  const lines = [
    `This affects ${formatCount(pictures, "picture")} in ${formatCount(manifests, "manifest")}:`,
    ...listed.map((manifest) => `• ${manifest.label || manifest.source} (${manifest.pictures})`),
  ];
  if (manifests > listed.length) lines.push(`• and ${manifests - listed.length} more`);
  if (overruled) lines.push(`Another rule keeps deciding ${formatCount(overruled, "further picture")}.`);
  if (pages) lines.push(`${formatCount(pages, "page")} showing it will no longer be public.`);
  return lines.join("\n");
}

export async function confirmImpact(question, url, body) {
  const impact = await postData(url, { ...body, dry_run: true });
  return confirm(`${question}\n\n${describeImpact(impact)}`);
}
