import { CsvError, type Options, parse } from 'csv-parse/sync';
import { type ValidationResult, validateInput } from '../common/schemas.ts';
import { userIdSchema } from '../contracts/ids.ts';
import { type Role, roleSchema } from '../contracts/roles.ts';
import { mergeProfileLayers, type ProfileLayer } from '../identity/profile.ts';
import { parseProfileChange, resolveProfileField } from '../identity/profile-change.ts';

export interface MemberRow {
  /** The 1-based row number. */
  row: number;
  userId: string;
  role: Role;
  profile: ProfileLayer;
}

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_HEADER_SEARCH_ROWS = 20;
/** Checking a header, and building a row's profile, take quadratic time in this number. */
const MAX_COLUMN_COUNT = 200;
/** Printed by listings, and never imported. */
const READ_ONLY_COLUMNS = ['created_at', 'last_seen_at'];

function normalizeColumnName(heading: string): string {
  const normalized = heading.toLowerCase().replace(/[\s_-]+/g, '');
  const knownName = ['user_id', 'role', 'workspace_id', 'display_name'].find(
    (name) => name.replace('_', '') === normalized,
  );
  return knownName ?? resolveProfileField(heading) ?? heading;
}

function parseRecords(csv: string, delimiter: string, range: Pick<Options, 'to'> = {}): string[][] {
  const options = { delimiter, ...range, bom: true, trim: true, relax_column_count: true, relax_quotes: true };
  const records = parse(csv, { ...options, record_delimiter: ['\r\n', '\n', '\r'] });
  return records.map((cells) => cells.map((cell) => cell.trim()));
}

/** Finds the first row with `user_id` and `role` columns, which also determines the delimiter. */
function findHeader(csv: string): { delimiter: string; index: number } | undefined {
  let firstError: unknown;
  for (const delimiter of DELIMITERS) {
    try {
      const index = parseRecords(csv, delimiter, { to: MAX_HEADER_SEARCH_ROWS }).findIndex((cells) =>
        ['user_id', 'role'].every((name) => cells.map(normalizeColumnName).includes(name)),
      );
      if (index >= 0) return { delimiter, index };
    } catch (error) {
      firstError ??= error;
    }
  }
  if (firstError) throw firstError;
  return undefined;
}

/** Rewrites the `key:` or `value:` prefix of a metadata problem to name the column's heading or cell. */
const formatColumnProblem = (index: number, problem: string): string =>
  problem.replace(/^key:/, `the heading of column ${index + 1}`).replace(/^value:/, `column ${index + 1}`);

function parseMemberRow(
  columns: string[],
  cells: string[],
  workspaceId: string,
): ValidationResult<Omit<MemberRow, 'row'>> {
  const getCell = (name: string): string => cells[columns.indexOf(name)] ?? '';
  const userId = validateInput(userIdSchema, getCell('user_id'), ['user_id']);
  const role = validateInput(roleSchema, getCell('role'), ['role']);
  const problems = [userId, role].flatMap((field) => (field.ok ? [] : field.problems));
  let profile: ProfileLayer = {};
  for (const [index, value] of cells.entries()) {
    const column = columns[index];
    if (!value || (column && ['user_id', 'role', ...READ_ONLY_COLUMNS].includes(column))) continue;
    if (!column) {
      problems.push(
        `column ${index + 1} has a value but no heading. Put quotes around a value that holds the separator`,
      );
    } else if (column === 'workspace_id') {
      if (value !== workspaceId) problems.push(`workspace_id: is not ${workspaceId}`);
    } else {
      const change = parseProfileChange(column, value, 'metadata');
      if (change.ok) profile = mergeProfileLayers(profile, change.value);
      else problems.push(formatColumnProblem(index, change.problem.en));
    }
  }
  if (!userId.ok || !role.ok || problems.length > 0) return { ok: false, problems };
  return { ok: true, value: { userId: userId.value, role: role.value, profile } };
}

function parseMemberTable(csv: string, workspaceId: string): ValidationResult<MemberRow[]> {
  const header = findHeader(csv);
  if (!header) return { ok: false, problems: ['no header row: the file needs a row that names user_id and role'] };
  const records = parseRecords(csv, header.delimiter);
  const columns = (records[header.index] ?? []).map(normalizeColumnName);
  if (columns.filter(Boolean).length > MAX_COLUMN_COUNT)
    return {
      ok: false,
      problems: [`row ${header.index + 1}: has more than the limit of ${MAX_COLUMN_COUNT} headings`],
    };
  const duplicateColumn = columns.find((name, index) => name && columns.indexOf(name) !== index);
  if (duplicateColumn)
    return { ok: false, problems: [`row ${header.index + 1}: two columns are headed ${duplicateColumn}`] };

  const members = new Map<string, MemberRow>();
  const problems: string[] = [];
  for (const [index, cells] of records.entries()) {
    const row = index + 1;
    if (index === header.index || cells.every((cell) => !cell)) continue;
    const result = parseMemberRow(columns, cells, workspaceId);
    if (index < header.index) {
      if (result.ok) problems.push(`row ${row}: a member stands above the header. Move the header to the top`);
    } else if (!result.ok) {
      problems.push(...result.problems.map((problem) => `row ${row}: ${problem}`));
    } else {
      const previousRow = members.get(result.value.userId);
      if (!previousRow) members.set(result.value.userId, { row, ...result.value });
      else if (JSON.stringify(previousRow) !== JSON.stringify({ row: previousRow.row, ...result.value })) {
        problems.push(`row ${row}: the same user is in row ${previousRow.row} with other values`);
      }
    }
  }
  if (members.size === 0 && problems.length === 0) problems.push('there are no rows below the header');
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: [...members.values()] };
}

/** Parses a member list exported from a spreadsheet. Columns that are not profile fields become metadata. */
export function parseMemberCsv(csv: string, workspaceId: string): ValidationResult<MemberRow[]> {
  try {
    return parseMemberTable(csv, workspaceId);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    return { ok: false, problems: [`row ${Number(error.records) + 1}: a quote is opened and not closed properly`] };
  }
}
