// Separate from audit.ts, so that listing the log does not load the CSV library.
import { formatIsoTime } from '../common/clock.ts';
import { iterateCsv } from '../text/csv.ts';
import { listAudit } from './audit.ts';
import { defineOperation } from './operation.ts';
import { readInSnapshot } from './snapshot-read.ts';

const MAX_EXPORTED_ROWS = 20_000;
const AUDIT_COLUMNS = ['at', 'actor', 'channel', 'action', 'target', 'outcome', 'detail', 'request_id'];

export const exportAudit = defineOperation({
  name: 'audit.export',
  summary: `Write up to ${MAX_EXPORTED_ROWS} of a workspace's newest audit rows as CSV`,
  access: 'read_audit',
  readOnly: true,
  input: listAudit.input.omit({ page: true, limit: true }),
  run: (context, filter) =>
    readInSnapshot(context, async ({ tx, workspace }) => {
      const rows: object[] = [];
      const page = { limit: MAX_EXPORTED_ROWS + 1, offset: 0 };
      for await (const batch of tx.workspace(workspace.tenant).audit.iterateBatches({ ...filter, ...page }))
        for (const row of batch) rows.push({ ...row, at: formatIsoTime(row.at) });
      const more = rows.splice(MAX_EXPORTED_ROWS).length > 0;
      return { csv: (await Array.fromAsync(iterateCsv(rows, AUDIT_COLUMNS))).join(''), rows: rows.length, more };
    }),
});
