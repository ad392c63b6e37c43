// Numbers, names and errors as people say them.

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const title = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function duration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 89.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export function noise(planes) {
  if (!planes) return "";
  const each = Object.entries(planes).map(
    ([name, sigma]) => `${name.toUpperCase()}\u00a0${sigma.toFixed(1)}`,
  );
  return `noise ${each.join(", ")}`;
}

export function problem({ title, detail }) {
  return detail && detail !== title ? `${title}: ${detail}` : title;
}
