steps: [{ fail: No luck }]
