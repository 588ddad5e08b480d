import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { discordDriver } from './discord-driver.ts';

adapterContract(discordDriver, test);
