// Uses one JavaScript client as an application would: `exercise.cjs PACKAGE URL`.
"use strict";

const assert = require("node:assert/strict");

const [name, node] = process.argv.slice(2);
const { Client } = require(name);

const DOCUMENTS = 1200;
const client = new Client({ node, compression: true });
const index = `javascript-${name}`;

async function load() {
  const properties = {
    title: { type: "text" },
    genre: { type: "keyword" },
    year: { type: "integer" },
  };
  await client.indices.create({
    index,
    settings: { number_of_shards: 3 },
    mappings: { properties },
  });
  const books = Array.from({ length: DOCUMENTS }, (_, n) => ({
    title: `book ${n}`,
    genre: `g${n % 3}`,
    year: n,
  }));
  const dropped = [];
  const outcome = await client.helpers.bulk({
    datasource: [...books, { year: "not a year" }],
    onDocument: (book) => ({ index: { _index: index, _id: String(book.year) } }),
    onDrop: (failure) => dropped.push(failure.status),
    flushBytes: 20000,
    refreshOnCompletion: index,
  });
  assert.deepEqual([outcome.successful, dropped], [DOCUMENTS, [400]]);
}

async function search() {
  const found = await client.helpers.search({ index, query: { match: { title: "7" } } });
  assert.deepEqual(
    found.map((book) => book.year),
    [7],
  );

  const aggs = {
    genres: { terms: { field: "genre" }, aggs: { last: { max: { field: "year" } } } },
  };
  const { aggregations } = await client.search({ index, size: 0, aggs });
  assert.deepEqual(
    aggregations.genres.buckets.map((bucket) => [bucket.key, bucket.doc_count, bucket.last.value]),
    [
      ["g0", 400, 1197],
      ["g1", 400, 1198],
      ["g2", 400, 1199],
    ],
  );

  const years = new Set();
  for await (const book of client.helpers.scrollDocuments({ index, size: 500 }))
    years.add(book.year);
  assert.equal(years.size, DOCUMENTS);
}

async function edit() {
  const id = "a/b c?索";
  assert.equal((await client.index({ index, id, document: { year: 1 } })).result, "created");
  await client.update({ index, id, doc: { genre: "new" } });
  assert.deepEqual((await client.get({ index, id }))._source, { year: 1, genre: "new" });
  assert.equal(await client.exists({ index, id }), true);

  const fails = (statusCode, message) => ({ name: "ResponseError", statusCode, message });
  await assert.rejects(
    client.create({ index, id, document: {} }),
    fails(409, /version_conflict_engine_exception/),
  );
  await assert.rejects(client.search({ index: "absent" }), fails(404, /index_not_found_exception/));
  await assert.rejects(client.search({ index, query: { nope: {} } }), fails(400, /nope/));
}

async function main() {
  assert.equal(await client.ping(), true);
  assert.match((await client.info()).tagline, /sakuin/);
  await load();
  await search();
  await edit();
  await client.indices.delete({ index });
  assert.equal(await client.indices.exists({ index }), false);
  await client.close();
  console.log(`ok: JavaScript, ${name}`);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
