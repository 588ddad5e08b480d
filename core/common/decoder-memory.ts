import { FairSemaphore } from './fair-semaphore.ts';

/** The memory of one workspace's document parser process, or of its image decoders. */
export const DECODER_MIB_PER_WORKSPACE = 320;
const MAX_WAITING_FILES_PER_WORKSPACE = 64;

/**
 * Weights are MiB and keys are tenants. It is process-wide, since it protects the machine's memory. A holder must not
 * wait for another semaphore.
 */
export const decoderMemory = new FairSemaphore(() => ({
  capacity: 2 * DECODER_MIB_PER_WORKSPACE,
  capacityPerKey: DECODER_MIB_PER_WORKSPACE,
  maxWaitersPerKey: MAX_WAITING_FILES_PER_WORKSPACE,
}));
