// The entry point of the engine's thread.
import { parentPort, workerData } from 'node:worker_threads'
import type { Setup, ToEngine } from '../channel.js'
import { Engine } from './engine.js'

const engine = new Engine(workerData as Setup, (message) => parentPort?.postMessage(message))
parentPort?.on('message', (message: ToEngine) => engine.receive(message))
engine.start()
