// Figures as people read them. An absent one is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// Units are [name, size], from the smallest up.
const inUnits = (...units) =>
  orDash((value) => {
    const [name, size] = units.findLast((unit) => Math.abs(value) >= unit[1]) ?? units[0];
    return `${digits.format(value / size)} ${name}`;
  });

export const whole = orDash((value) => value.toLocaleString("en"));
export const brief = orDash((value) => compact.format(value));
export const bytes = inUnits(["B", 1], ["KB", 1e3], ["MB", 1e6], ["GB", 1e9], ["TB", 1e12]);
export const millis = inUnits(["ms", 1], ["s", 1e3], ["min", 6e4], ["h", 3.6e6], ["d", 8.64e7]);
export const time = orDash((iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" }));

export function between(from, to) {
  const seconds = Math.max(0, Date.parse(to) - Date.parse(from)) / 1000;
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [name, size] = units.find((unit) => seconds >= 2 * unit[1]) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${name}`;
}
