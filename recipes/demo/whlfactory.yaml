# whlfactory recipes/demo --python 3.8,3.9 --cpu-only

guard:
  core: ["core/**"]

stage:
  - {from: include, to: demo/include/}

flavours:
  cpu:
    build: {define: {DEMO_BACKEND: cpu}}
  cuda:
    gpu:
      toolkit: cuda
      archs: [75, 80, 90a]
      fast-math: true
      quick: {DEMO_UNROLL: OFF}
    build: {define: {DEMO_BACKEND: cuda}}
  hip:
    optional: true
    gpu:
      toolkit: hip
      archs: [gfx906, gfx90a]
      fast-math: true
      quick: {DEMO_UNROLL: OFF}
    build: {define: {DEMO_BACKEND: hip}}

test:
  command: python -m unittest discover -s ${source}/tests
