import type { Role } from '../../core/contracts/roles.ts';

export const ROLE_NAMES: Readonly<Record<Role, string>> = {
  owner: 'Owner',
  admin: 'Admin',
  member: 'Member',
  guest: 'Guest',
};

export const formatCount = (amount: number): string => amount.toLocaleString('en');

export const formatCompactNumber = (amount: number): string =>
  amount.toLocaleString('en', { notation: 'compact', maximumFractionDigits: 1 });

export const formatPlural = (amount: number, noun: string): string =>
  `${formatCount(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** Amounts below $0.10 keep two significant digits, so that they do not round to zero. */
export const formatUsd = (amount: number): string =>
  amount.toLocaleString('en', {
    style: 'currency',
    currency: 'USD',
    ...(amount > 0 && amount < 0.1 && { maximumSignificantDigits: 2 }),
  });

/** In the browser's own timezone. */
export const formatDateTime = (iso: string | null): string =>
  iso ? new Date(iso).toLocaleString('en', { dateStyle: 'medium', timeStyle: 'short' }) : 'Never';

export function saveCsv(name: string, text: string): void {
  const link = document.createElement('a');
  // Without the byte order mark, Excel misreads every name that is not ASCII.
  link.href = URL.createObjectURL(new Blob(['\ufeff', text], { type: 'text/csv' }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const buildPageHref = (workspace: string, page: string): string => `#/${workspace}/${page}`;
