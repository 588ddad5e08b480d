import { type ChunkSink, JsonWriter } from '../../../core/common/json-writer.ts';
import { createTooManyReportsError } from '../../../core/i18n/errors/reports.ts';
import type { PagedResult } from '../../../core/operations/operation.ts';
import { iterateCsv, toCsv } from '../../../core/text/csv.ts';
import type { Principal } from '../authentication.ts';
import { createStreamedResponse, type ResponseDependencies } from './streamed-response.ts';

export const JSON_HEADERS = { 'content-type': 'application/json' };
const CSV_HEADERS = {
  'content-type': 'text/csv; charset=utf-8',
  'content-disposition': 'attachment; filename="usage.csv"',
};
const MAX_UNSTREAMED_LINES = 1000;
/** A streamed report keeps its lines in memory until the client has read them. */
export const MAX_STREAMED_REPORTS = 4;

/** The number of reports that are being sent, by tenant. Tenant keys are random, so servers can share it. */
const streamCounts = new Map<string, number>();

async function writeLines(sink: ChunkSink, lines: object[], csvColumns: string[] | undefined): Promise<void> {
  if (csvColumns) {
    for await (const chunk of iterateCsv(lines, csvColumns)) await sink(chunk);
    return;
  }
  const writer = new JsonWriter(sink);
  writer.openContainer('[');
  await writer.writeItems(lines);
  writer.closeContainer();
  await writer.flushBuffer();
}

async function runWithStreamLimit(tenant: string, work: () => Promise<void>): Promise<void> {
  const streamCount = streamCounts.get(tenant) ?? 0;
  if (streamCount >= MAX_STREAMED_REPORTS) throw createTooManyReportsError(MAX_STREAMED_REPORTS);
  streamCounts.set(tenant, streamCount + 1);
  try {
    await work();
  } finally {
    const remainingCount = (streamCounts.get(tenant) ?? 1) - 1;
    if (remainingCount > 0) streamCounts.set(tenant, remainingCount);
    else streamCounts.delete(tenant);
  }
}

function createLimitedResponse(
  dependencies: ResponseDependencies,
  principal: Principal,
  request: Request,
  headers: Record<string, string>,
  produce: (sink: ChunkSink) => Promise<void>,
): Promise<Response> {
  return createStreamedResponse(dependencies, request, headers, (sink) =>
    principal.kind === 'person' ? runWithStreamLimit(principal.origin.tenant, () => produce(sink)) : produce(sink),
  );
}

/** Responds with the lines of a usage report: as CSV if `csvColumns` is given, and otherwise as JSON. */
export async function createReportResponse(
  dependencies: ResponseDependencies,
  principal: Principal,
  request: Request,
  { lines, csvColumns }: { lines: object[]; csvColumns: string[] | undefined },
): Promise<Response> {
  if (lines.length <= MAX_UNSTREAMED_LINES)
    return csvColumns ? new Response(toCsv(lines, csvColumns), { headers: CSV_HEADERS }) : Response.json(lines);
  return createLimitedResponse(dependencies, principal, request, csvColumns ? CSV_HEADERS : JSON_HEADERS, (sink) =>
    writeLines(sink, lines, csvColumns),
  );
}

/** Responds with a page of members, whose profiles can total tens of megabytes. */
export function createMemberPageResponse(
  dependencies: ResponseDependencies,
  principal: Principal,
  request: Request,
  { rows, more }: PagedResult<object>,
): Promise<Response> {
  return createLimitedResponse(dependencies, principal, request, JSON_HEADERS, async (sink) => {
    const writer = new JsonWriter(sink);
    writer.openContainer('{');
    writer.openContainer('[', 'rows');
    await writer.writeItems(rows);
    writer.closeContainer();
    writer.writeFields({ more });
    writer.closeContainer();
    await writer.flushBuffer();
  });
}
