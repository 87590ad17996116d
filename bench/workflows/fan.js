export const meta = { name: 'fan', description: 'Calls many agents at once, and then one more' }

const answers = await parallel(Array.from({ length: args }, (_, i) => () => agent(`call ${i}`)))
await agent('last')
return answers.filter((answer, i) => answer === `call ${i}`).length
