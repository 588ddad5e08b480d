import type { StoredReservation } from '../../store/formats/schemas.ts';
import { type AllFields, parseStored } from '../../store/formats/versions.ts';
import type { Reservation } from './reservation.ts';

export function encodeReservation(reservation: Reservation): string {
  return JSON.stringify({
    id: reservation.id,
    tenant: reservation.tenant,
    userId: reservation.userId,
    sessionId: reservation.sessionId,
    at: reservation.at,
    cost: reservation.cost,
    payers: reservation.payers,
    provider: reservation.provider,
    model: reservation.model,
    mostInput: reservation.maxInputTokens,
    mostOutput: reservation.maxOutputTokens,
    maxAudioSeconds: reservation.maxAudioSeconds,
    ownKey: reservation.usesWorkspaceKey,
  } satisfies AllFields<StoredReservation>);
}

export function decodeReservation(json: string): Reservation {
  const stored = parseStored('reservation terms', json);
  return {
    id: stored.id,
    tenant: stored.tenant,
    userId: stored.userId,
    sessionId: stored.sessionId,
    at: stored.at,
    cost: stored.cost,
    payers: stored.payers,
    provider: stored.provider,
    model: stored.model,
    maxInputTokens: stored.mostInput,
    maxOutputTokens: stored.mostOutput,
    maxAudioSeconds: stored.maxAudioSeconds,
    usesWorkspaceKey: stored.ownKey,
  } satisfies AllFields<Reservation>;
}
