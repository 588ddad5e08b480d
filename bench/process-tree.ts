import { readdirSync, readFileSync } from 'node:fs';

/** `/proc/PID/stat` reports USER_HZ ticks, which are 10 ms regardless of the kernel tick rate. */
const MS_PER_TICK = 10;

const readProcFile = (pid: number, file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
/** The fields of `stat` from the third on: the second is a name that may hold spaces. */
const readStatFields = (pid: number): number[] =>
  readProcFile(pid, 'stat').split(') ').at(-1)?.split(' ').map(Number) ?? [];
const sumValues = (values: number[]): number => values.reduce((total, value) => total + value, 0);

function listProcessTree(rootPid: number): number[] {
  const parents = readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .flatMap((pid) => {
      try {
        return { pid, parent: readStatFields(pid)[1] };
      } catch {
        // The process exited after it was listed.
        return [];
      }
    });
  const tree = [rootPid];
  for (const member of tree) tree.push(...parents.filter(({ parent }) => parent === member).map(({ pid }) => pid));
  return tree;
}

/** User and system time so far, of every thread of the process and its descendants, including exited ones. */
export function getCpuMs(rootPid: number): number {
  return sumValues(listProcessTree(rootPid).flatMap((pid) => readStatFields(pid).slice(11, 15))) * MS_PER_TICK;
}

/** Has a higher resolution than `getCpuMs`, but covers only the main thread. */
export const getMainThreadCpuMs = (pid: number): number => Number(readProcFile(pid, 'schedstat').split(' ')[0]) / 1e6;

/** The CPU time of this process's exited children. */
export const getExitedChildrenCpuMs = (): number => sumValues(readStatFields(process.pid).slice(13, 15)) * MS_PER_TICK;

/** Returns 0 for a process that has exited. */
function readStatusFieldMib(pid: number, field: string): number {
  try {
    return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readProcFile(pid, 'status'))?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

const sumStatusFieldMib = (rootPid: number, field: string): number =>
  sumValues(listProcessTree(rootPid).map((pid) => readStatusFieldMib(pid, field)));

/** The highest resident size of one process, without its descendants. */
export const getOwnPeakMib = (pid: number): number => readStatusFieldMib(pid, 'VmHWM');
/** The sum of each process's highest resident size. */
export const getPeakMib = (rootPid: number): number => sumStatusFieldMib(rootPid, 'VmHWM');
export const getResidentMib = (rootPid: number): number => sumStatusFieldMib(rootPid, 'VmRSS');
