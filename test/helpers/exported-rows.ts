/** The rows that an export of `tenant` contains, by table. With `userId`, only that user's. */
export async function readExportedRows(store, tenant: string, userId?: string) {
  const batches = await store.readSnapshot(tenant, (tx) =>
    Array.fromAsync(tx.workspace(tenant).dataExport.iterateBatches(userId)),
  );
  const rowsByTable = {};
  for (const { table, rows } of batches) rowsByTable[table] = [...(rowsByTable[table] ?? []), ...rows];
  return rowsByTable;
}
