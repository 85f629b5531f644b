// Formats counts, rates, sizes and durations for display.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

/** @param {number} amount */
export function count(amount) {
  return amount.toLocaleString("en");
}

/**
 * @param {number} amount
 * @param {string} one
 */
export function plural(amount, one, many = `${one}s`) {
  return `${count(amount)} ${amount === 1 ? one : many}`;
}

/** @param {number} amount */
export function rate(amount) {
  return compact.format(amount < 10 ? Math.round(amount * 10) / 10 : Math.round(amount));
}

/** @param {number} amount */
export function bytes(amount) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(amount, 1)) / 10), units.length - 1);
  return `${threeDigits.format(amount / 1024 ** power)} ${units[power]}`;
}

/** @param {number} micros */
export function duration(micros) {
  if (micros < 1e3) return `${threeDigits.format(micros)} µs`;
  if (micros < 1e6) return `${threeDigits.format(micros / 1e3)} ms`;
  return `${threeDigits.format(micros / 1e6)} s`;
}
