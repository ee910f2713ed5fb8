/** Places an acyclic graph on a grid, with every edge running from left to right. @module */

/** A place on the grid. One without an id carries a long edge past a column. */
export interface Cell {
  id?: string;
  column: number;
  row: number;
  from: Cell[];
  to: Cell[];
}

/** The cell of each node, the cells that each edge passes through, and the height. */
export interface Layout {
  cells: Map<string, Cell>;
  paths: Cell[][];
  rows: number;
}

const SWEEPS = 3;
const GAP_ROWS = 0.4;

/** Lays out each connected part of the graph below the one before. */
export function layOut(ids: string[], edges: { from: string; to: string }[]): Layout {
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  const cells = new Map<string, Cell>();
  const cellOf = (id: string): Cell => {
    if (cells.has(id)) return cells.get(id)!;
    const cell: Cell = { id, column: 0, row: 0, from: [], to: [] };
    cells.set(id, cell);
    const before = incoming.get(id)?.map((edge) => cellOf(edge.from).column) ?? [];
    cell.column = Math.max(-1, ...before) + 1;
    return cell;
  };
  const nodes = ids.map(cellOf);
  const paths = edges.map((edge) => connect(cellOf(edge.from), cellOf(edge.to)));

  let rows = 0;
  const placed = new Set<Cell>();
  for (const node of nodes) {
    if (placed.has(node)) continue;
    const component = new Set([node]);
    for (const cell of component) {
      for (const next of [...cell.from, ...cell.to]) component.add(next);
    }
    for (const cell of component) placed.add(cell);
    rows += arrange([...component], rows) + GAP_ROWS;
  }
  return { cells, paths, rows: rows - GAP_ROWS };
}

/** The long edges of one node share their cells, which bounds the cells and tidies the picture. */
function connect(from: Cell, to: Cell): Cell[] {
  const next = from.column + 1 >= to.column ? to : from.to.find((cell) => cell.id === undefined) ??
    { column: from.column + 1, row: 0, from: [], to: [] };
  if (!from.to.includes(next)) {
    from.to.push(next);
    next.from.push(from);
  }
  return [from, ...next === to ? [to] : connect(next, to)];
}

/** Orders each column by the mean row of its neighbours, and returns the height in rows. */
function arrange(cells: Cell[], top: number): number {
  const columns = Object.values(Object.groupBy(cells, (cell) => cell.column)) as Cell[][];
  const height = Math.max(...columns.map((column) => column.length));
  const order = (column: Cell[], side: "from" | "to"): void => {
    const pull = (cell: Cell): number =>
      cell[side].reduce((sum, { row }) => sum + row, 0) / cell[side].length || cell.row;
    column.sort((a, b) => pull(a) - pull(b));
    column.forEach((cell, index) => cell.row = top + (height - column.length) / 2 + index);
  };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    if (sweep % 2 === 0) columns.forEach((column) => order(column, "from"));
    else columns.toReversed().forEach((column) => order(column, "to"));
  }
  return height;
}
