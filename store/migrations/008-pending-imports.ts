import { confineToTenant, type Migration } from './migration.ts';

export const pendingImports: Migration = (dialect) => {
  const text = dialect === 'sqlite' ? 'text' : 'text collate "C"';
  return [
    `create table pending_imports (
      tenant ${text} not null, user_id ${text} not null, role ${text} not null, profile ${text} not null,
      primary key (tenant, user_id))${dialect === 'sqlite' ? ' without rowid' : ''}`,
    ...(dialect === 'sqlite' ? [] : confineToTenant('pending_imports')),
  ];
};
