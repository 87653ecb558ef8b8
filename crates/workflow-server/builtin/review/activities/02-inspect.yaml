id: inspect
version: 1.0.0
name: Inspect the change
steps:
  - kind: loop
    id: each-area
    loopType: forEach
    over: review_areas
    variable: current_area
    steps:
      - kind: technique
        technique:
          name: find-defects
          inputs:
            area_to_inspect: "{current_area}"
transitions:
  - to: report
    isDefault: true
