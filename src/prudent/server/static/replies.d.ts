// What the server sends. The modules are checked against these by `tsc -p .`.

type Cell = string | number | boolean | null;
type Row = Record<string, Cell>;
type Prices = Record<string, number | null>;

interface Field {
  name: string;
  kind: "number" | "category" | "boolean" | "date" | "time" | "text";
  values: Cell[];
  example: Cell;
  optional: boolean;
  priced: boolean;
}

interface Limit {
  max_count: number | null;
  max_share: number | null;
  rows: number;
  used: number;
  used_in_period: number;
  full: boolean;
  price: number;
}

interface Status {
  decided: number;
  limits: Record<string, Limit>;
  period_ends: number | null;
  per: string | null;
  group: string | null;
  groups: Record<string, Record<string, Limit>>;
}

interface Model extends Status {
  target: string;
  classes: string[] | null;
  censored: boolean;
  survived: string | null;
  actions: string[];
  costs: string[];
  logged: boolean;
  forecaster: boolean;
  orders: boolean;
  fields: Field[];
  kept: string[];
  outcome_fields: string[];
}

/** The columns of `decide`. Those named for a class, an action or a level are numbers. */
interface Answer {
  id?: number;
  action?: Cell;
  quantity?: number;
  expected_cost: number;
  runner_up?: Cell;
  margin?: number;
  prediction?: Cell;
  next_test?: string | null;
  test_value?: number;
  mean?: number;
  median?: number;
  lower?: number;
  upper?: number;
  status: string;
  [column: `${"p" | "q" | "cost"}_${string}`]: number;
}

interface Decided {
  rows: Answer[];
  notes: string[];
  slots?: Record<string, number>;
  prices?: Prices;
  groups?: { rows: number[]; prices: Prices }[];
  read?: Row[];
}

interface Explained {
  rows: { summary: string; reasons: string[]; meanings: string[]; explains: string; changed?: string; contributions: Record<string, number> }[];
  notes: string[];
}

interface Upload {
  rows: Row[];
  written: Row[];
  columns: string[];
  lines: number[];
  notes: string[];
  key: string;
}

interface Entry {
  id: number;
  time: string;
  reference: string | null;
  fields: Row;
  answer: Answer;
  advised: string | number;
  done: string | number;
  reviewed: boolean;
  note: string | null;
  outcome: Cell;
  censored: boolean;
}

interface Found {
  rows: Entry[];
  more: boolean;
}

interface Overview extends Status {
  recent: number;
  today: number;
  overruled: number;
  actions: {
    action: string;
    advised_today: number;
    done_today: number;
    advised: number;
    done: number;
    unreviewed: number;
  }[];
  costs: {
    rows: number;
    notes: string[];
    expected?: number;
    realised?: { value: number; lower: number | null; upper: number | null };
  };
}

interface Replies {
  model: Model;
  decide: Decided;
  explain: Explained;
  read: Upload;
  find: Found;
  outcomes: { notes: string[]; unmatched?: { row: number; problem: string }[] };
  reviews: { rows: { id: number }[] };
  overview: Overview;
  drift: { drifted: boolean; sentences: string[] };
  orders: { rows: Row[]; columns: string[]; notes: string[]; verdict: string[] };
}

/** A row of a file, as the case view is handed it. */
interface FileRow {
  title: string;
  row: Row;
  identity: string;
  reference: string;
  answer: Answer;
  prices?: Prices;
  state: () => string;
  onRecorded: (id: number) => void;
  back: () => void;
}
