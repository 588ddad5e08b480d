import { z } from 'zod';
import type { TableChecksums } from '../transfer/checksum.ts';
import type { RetentionScan } from '../unscoped/maintenance.ts';
import type { StoredBackupManifest, StoredRetentionScan } from './schemas.ts';
import { type AllFields, parseStored } from './versions.ts';

export function encodeRetentionScan(scan: RetentionScan): string {
  return JSON.stringify({ before: scan.before, position: scan.cursor } satisfies AllFields<StoredRetentionScan>);
}

export function decodeRetentionScan(json: string): RetentionScan {
  const stored = parseStored('retention scan', json);
  return { before: stored.before, cursor: stored.position } satisfies AllFields<RetentionScan>;
}

/** A backup is a SQLite store with one more table, which holds this. SQLite alone would not detect changed text. */
export interface BackupManifest {
  /** An ISO 8601 time. */
  takenAt: string;
  tables: TableChecksums;
}

export function encodeBackupManifest(manifest: BackupManifest): string {
  const tables: StoredBackupManifest['tables'] = {};
  for (const [name, table] of Object.entries(manifest.tables))
    tables[name] = { rows: table.rows, checksum: table.checksum };
  return JSON.stringify({ taken_at: manifest.takenAt, tables } satisfies StoredBackupManifest);
}

/** Validates every field, since a backup file comes from outside the store and may be damaged. */
export function decodeBackupManifest(json: string): BackupManifest {
  const schema: z.ZodType<StoredBackupManifest> = z.object({
    taken_at: z.iso.datetime(),
    tables: z.record(z.string(), z.object({ rows: z.number(), checksum: z.number() })),
  });
  const stored = schema.parse(parseStored('backup manifest', json));
  const tables: TableChecksums = {};
  for (const [name, table] of Object.entries(stored.tables))
    tables[name] = { rows: table.rows, checksum: table.checksum };
  return { takenAt: stored.taken_at, tables };
}
