# Renders one image as shards, and merges them: an Open Job Description template.
#
#     openjd run openjd.yaml -p Scene=kitchen/scene.xml -p Output=kitchen.exr -p ShardFolder=shards -p Spp=65536
#
# A task that is retried resumes from its checkpoint. No shell is involved: each parameter is one argument of raywarp.
specificationVersion: jobtemplate-2023-09
name: raywarp
parameterDefinitions:
  - name: Scene
    type: PATH
    objectType: FILE
    dataFlow: IN
    description: The scene. Every worker must also see the files that it names.
  - name: Output
    type: PATH
    objectType: FILE
    dataFlow: OUT
    description: The merged image, as .exr, .png or .pfm.
  - name: ShardFolder
    type: PATH
    objectType: DIRECTORY
    dataFlow: INOUT
    description: An existing folder for this render's shards and checkpoints, which every worker sees.
  - name: Spp
    type: INT
    minValue: 1
    description: Samples a pixel, in the whole image.
  - name: Shards
    type: INT
    minValue: 1
    default: 8
    description: The number of tasks that share them.
  - name: Device
    type: STRING
    default: auto
    description: What --device takes.
  - name: CheckpointInterval
    type: STRING
    default: 60s
    description: The most work that a killed task loses.
  - name: Raywarp
    type: STRING
    default: raywarp
    description: The command, on the workers.
steps:
  - name: Render
    parameterSpace:
      taskParameterDefinitions:
        - name: Shard
          type: INT
          range: "1-{{Param.Shards}}"
    script:
      actions:
        onRun:
          command: "{{Param.Raywarp}}"
          args:
            - render
            - "--spp={{Param.Spp}}"
            - "--shard={{Task.Param.Shard}}/{{Param.Shards}}"
            - "--device={{Param.Device}}"
            - "--output={{Param.ShardFolder}}/{{Task.Param.Shard}}-of-{{Param.Shards}}.exr"
            - "--checkpoint={{Param.ShardFolder}}/{{Task.Param.Shard}}-of-{{Param.Shards}}.checkpoint"
            - "--checkpoint-interval={{Param.CheckpointInterval}}"
            - "--"
            - "{{Param.Scene}}"
          cancelation:
            mode: NOTIFY_THEN_TERMINATE
            notifyPeriodInSeconds: 60
  - name: Merge
    dependencies:
      - dependsOn: Render
    script:
      actions:
        onRun:
          command: "{{Param.Raywarp}}"
          args: [merge, "--output={{Param.Output}}", "--", "{{Param.ShardFolder}}"]
