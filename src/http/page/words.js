// Numbers, names and errors as people say them.

export const count = (number) => number.toLocaleString("en");

// Keeps each number on one line with its unit.
export const unbroken = (text) =>
  text.replace(/(\d) (?=(s|min|h|fps|[kMGT]?i?B|bytes|frames?|streams?)\b)/g, "$1\u00a0");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export const joined = (...parts) => unbroken(parts.filter(Boolean).join("\u00a0· "));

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
  return `noise\u00a0${each.join(", ")}`;
}

// Most details say all that their title does. These may be a bare path or a library's words.
const NEEDS_TITLE = [
  "input_not_found",
  "input_unreadable",
  "io_error",
  "disk_full",
  "storage_unavailable",
  "gpu_failure",
  "gpu_out_of_memory",
  "stalled",
];

export function problem({ code, title, detail }) {
  if (!detail || detail === title) return title;
  const titled = NEEDS_TITLE.includes(code) && !detail.startsWith("the ");
  return `${titled ? title : "Error"}: ${unbroken(detail)}`;
}

// These warnings tell of the fault, and only their codes tell what was done about it.
const OUTCOMES = {
  damage_concealed: "; the damage was concealed",
  input_truncated: "; what could be read was used",
};

export function warning({ code, message }) {
  const outcome = message.includes("concealed") ? "" : (OUTCOMES[code] ?? "");
  return `Warning: ${unbroken(message)}${outcome}`;
}
