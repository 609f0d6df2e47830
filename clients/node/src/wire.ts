// The daemon's JSON has names in snake case, and base64 for bytes.

/** The keys of these objects are the caller's own. */
const USERS_MAPS = new Set(["labels", "env"]);

const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
const unchanged = (name: string) => name;

function convert(value: unknown, rename: (name: string) => string): unknown {
  if (value instanceof Uint8Array) return { base64: Buffer.from(value).toString("base64") };
  if (Array.isArray(value)) return value.map((item) => convert(item, rename));
  if (value === null || typeof value !== "object") return value;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(
    entries.map(([name, item]) => [rename(name), convert(item, USERS_MAPS.has(name) ? unchanged : rename)]),
  );
}

export function encodeBody(body: object): Buffer {
  return Buffer.from(JSON.stringify(convert(body, snakeCase)));
}

export function encodeQuery(query: object): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const pairs = given.map(([name, value]) => `${snakeCase(name)}=${encodeURIComponent(value)}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

export function decode<T>(json: string): T {
  return convert(JSON.parse(json), camelCase) as T;
}
