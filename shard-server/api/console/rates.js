// Computes the cluster's request rates and latency percentiles from two polls of the pods'
// counters.

/**
 * Rates are per second. Latencies are in microseconds, and null without requests.
 * @typedef {object} Sample
 * @property {number} searches
 * @property {number} gets
 * @property {number} documents
 * @property {number} errors
 * @property {number | null} searchMedian
 * @property {number | null} searchTail
 * @property {number | null} writeMedian
 * @property {number | null} writeTail
 */

/**
 * @param {Record<string, Activity>} before
 * @param {Record<string, Activity>} after
 * @param {number[]} bounds
 * @returns {Sample}
 */
export function compare(before, after, bounds) {
  // A pod that has restarted counts from zero again, and so has nothing to be compared with.
  const pairs = Object.entries(after).flatMap(([pod, now]) => {
    const then = before[pod];
    const seconds = then ? (now.uptime_millis - then.uptime_millis) / 1000 : 0;
    return then && seconds > 0 ? [{ now, then, seconds }] : [];
  });
  /** @param {(activity: Activity) => number} read */
  const perSecond = (read) =>
    sum(pairs.map(({ now, then, seconds }) => Math.max(read(now) - read(then), 0) / seconds));
  /** @param {string[]} kinds */
  const buckets = (...kinds) =>
    [...bounds, Infinity].map((_, bucket) =>
      perSecond((it) => sum(kinds.map((kind) => it.durations[kind]?.buckets[bucket] ?? 0))),
    );
  const [searches, writes] = [buckets("search"), buckets("write", "bulk")];
  return {
    searches: sum(searches),
    gets: sum(buckets("get")),
    documents: perSecond((it) => it.documents_written),
    errors: perSecond((it) => it.rejected + it.failed),
    searchMedian: quantile(0.5, searches, bounds),
    searchTail: quantile(0.99, searches, bounds),
    writeMedian: quantile(0.5, writes, bounds),
    writeTail: quantile(0.99, writes, bounds),
  };
}

/** @param {number[]} amounts */
function sum(amounts) {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/**
 * Interpolates within a bucket, as Prometheus does.
 * @param {number} share
 * @param {number[]} buckets
 * @param {number[]} bounds
 */
function quantile(share, buckets, bounds) {
  let rank = share * sum(buckets);
  for (const [bucket, amount] of buckets.entries()) {
    if (amount > 0 && rank <= amount) {
      const low = bounds[bucket - 1] ?? 0;
      return low + (((bounds[bucket] ?? low) - low) * rank) / amount;
    }
    rank -= amount;
  }
  return null;
}
