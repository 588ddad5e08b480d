import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { createQqDriver } from './qq-driver.ts';

adapterContract(createQqDriver('websocket'), test);
adapterContract(createQqDriver('webhook'), test);
