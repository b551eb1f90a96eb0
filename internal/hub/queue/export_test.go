package queue

const LookStep = lookStep
