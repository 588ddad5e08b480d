import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { createSlackDriver } from './slack-driver.ts';

adapterContract(createSlackDriver('socket'), test);
adapterContract(createSlackDriver('http'), test);
