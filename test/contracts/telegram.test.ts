import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { createTelegramDriver } from './telegram-driver.ts';

adapterContract(createTelegramDriver('polling'), test);
adapterContract(createTelegramDriver('webhook'), test);
