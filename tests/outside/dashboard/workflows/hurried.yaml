title: Ask with a default
steps:
  - { id: colour, ask: Which colour?, options: { red: Red, blue: Blue }, default: red, after: 1s }
  - { id: paint, do: Paint it. }
