// Unit tests of the request rates and latencies that the console's plots show.

import assert from "node:assert/strict";
import { test } from "node:test";
import { compare } from "../../shard-server/api/console/rates.js";

const BOUNDS = [100, 200];

/**
 * @param {number} seconds
 * @param {number[]} buckets
 * @returns {Activity}
 */
function activity(seconds, buckets) {
  const counts = { documents_written: 10 * seconds, rejected: 0, failed: 0 };
  return { uptime_millis: 1000 * seconds, ...counts, durations: { search: { buckets } } };
}

test("rates add up over pods, and latencies are of all their requests", () => {
  const before = { a: activity(10, [5, 0, 0]), b: activity(50, [0, 0, 0]) };
  const after = { a: activity(12, [7, 4, 0]), b: activity(52, [0, 0, 2]) };
  const { searches, documents, searchMedian, searchTail, writeMedian } = compare(
    before,
    after,
    BOUNDS,
  );
  assert.deepEqual([searches, documents], [4, 20]);
  assert.deepEqual([searchMedian, searchTail, writeMedian], [150, 200, null]);
});

test("a pod that is new or has restarted makes no spike", () => {
  const after = { restarted: activity(1, [9, 0, 0]), new: activity(99, [900, 0, 0]) };
  assert.equal(compare({ restarted: activity(60, [1, 0, 0]) }, after, BOUNDS).searches, 0);
});
