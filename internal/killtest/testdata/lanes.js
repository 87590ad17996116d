export const meta = { name: 'lanes', description: 'Run a plan in several lanes at once, each step on the one before' }

const lane = async (number) => {
  const heads = [`lane ${number}`]
  for (const leg of args.split('\n')[0].split(' ')) {
    heads.push((await agent(`${leg}\n${heads.at(-1)}`, { lane: number }))?.split('\n')[0] ?? 'null')
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
  return heads
}

return await parallel([0, 1, 2].map((number) => () => lane(number)))
