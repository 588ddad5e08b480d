import { type Connection, defineQuery } from '../query.ts';

type Entry = { key: string; value: string };

const selectValue = defineQuery((db, p: { key: string }) =>
  db.selectFrom('meta').select('value').where('key', '=', p.key),
);

const insertValue = defineQuery((db, p: Entry) => db.insertInto('meta').values({ key: p.key, value: p.value }));

const upsertValue = defineQuery((db, p: Entry) =>
  db
    .insertInto('meta')
    .values({ key: p.key, value: p.value })
    .onConflict((conflict) => conflict.column('key').doUpdateSet({ value: p.value })),
);

/** Reads a value from the store's key-value table `meta`. */
export async function readMeta(connection: Connection, key: string): Promise<string | undefined> {
  return (await selectValue(connection, { key }))[0]?.value;
}

/** Fails if the key has a value already. */
export async function addMeta(connection: Connection, key: string, value: string): Promise<void> {
  await insertValue(connection, { key, value });
}

export async function setMeta(connection: Connection, key: string, value: string): Promise<void> {
  await upsertValue(connection, { key, value });
}
