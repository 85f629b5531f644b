// The console's REST API client. The browser adds the credentials that the user gave for the page.

const TIMEOUT_MS = 30_000;

export class HttpError extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export async function call(path, { body, signal } = {}) {
  // Resolve against the origin, because fetch rejects a URL that contains a password.
  const response = await fetch(new URL(path, location.origin), {
    method: body ? "POST" : "GET",
    headers: { accept: "application/json", "content-type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: signal ?? AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  const isJson = response.headers.get("content-type")?.includes("json");
  const reasons = isJson ? causes(parse(text).error) : [];
  throw new HttpError(response.status, reasons.join(": ") || `HTTP ${response.status}`);
}

/**
 * Parses JSON, keeping the exact digits of a number that is too large for a double.
 * @param {string} text
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, context) => {
    const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isLarge && context?.source && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  };
  return JSON.parse(text, revive);
}

/**
 * @param {any} error
 * @returns {string[]}
 */
function causes(error) {
  return error?.reason ? [error.reason, ...causes(error.caused_by)] : [];
}

/** @param {unknown} error */
export function errorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}
