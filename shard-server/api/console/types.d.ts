// TypeScript types for the API responses that the console reads.

type Health = "green" | "yellow" | "red";

interface Overview {
  cluster: string;
  release: string;
  status: Health;
  reasons: Reason[];
  totals: { indices: number; documents: number; bytes: number; serving: number; copies: number };
  pods: Pod[];
  indices: Index[];
  left_out: number;
  recoveries: Recovery[];
  activity: Record<string, Activity>;
  bounds_micros: number[];
}

interface Reason {
  cause: string;
  status: Health;
  shards: number;
  indices: string[];
  more_indices: number;
}

interface Pod {
  name: string;
  zone: string | null;
  answers: boolean;
  memory_bytes: number | null;
  disk: { total_bytes: number; available_bytes: number } | null;
}

interface Index {
  name: string;
  status: Health;
  closed: boolean;
  documents: number;
  bytes: number;
  copies: Copy[];
}

interface Copy {
  shard: number;
  pod: string | null;
  primary: boolean;
  state: "serving" | "recovering" | "leaving" | "failed" | "lost" | "unplaced";
}

interface Recovery {
  index: string;
  shard: number;
  from: string | null;
  to: string;
  stage: string;
  bytes: number;
  bytes_done: number;
}

interface Activity {
  uptime_millis: number;
  documents_written: number;
  rejected: number;
  failed: number;
  durations: Record<string, { buckets: number[] }>;
}

interface Reshard {
  index: string;
  from: string;
  to: string;
  phase: string;
  percent: string;
  reason: string | null;
}

interface Advice {
  kind: string;
  index?: string;
  reason: string;
  edit: string;
}

interface SearchResponse {
  took: number;
  timed_out: boolean;
  _shards: { total: number; failed: number };
  hits: { total?: { value: number; relation: "eq" | "gte" }; hits: Hit[] };
  aggregations?: object;
  profile?: Profile;
}

interface Hit {
  _index: string;
  _id: string;
  _score: number | null;
  _source?: Record<string, unknown>;
  highlight?: Record<string, string[]>;
}

interface Profile {
  coordinator: { phases: { name: string; time_in_nanos: number }[] };
  shards: ShardProfile[];
}

interface ShardProfile {
  node_id: string;
  index: string;
  shard_id: number;
  answer: string;
  query: { time_in_nanos: number };
  fetch?: { time_in_nanos: number };
}

// Not yet in every browser, nor in TypeScript's library.
interface JSON {
  rawJSON?(text: string): object;
}
