// Numbers and times, for people.

export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const value = count / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${units[power]}`;
}

export const date = (ms) => new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const pairs = (object) => Object.entries(object ?? {}).map(([name, value]) => `${name}=${value}`);
