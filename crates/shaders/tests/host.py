"""A WebGPU host that knows nothing of raywarp: host.py SHADER...

It runs one workgroup of each shader's `main`. Binding 0 holds the bytes of SHADER.in, binding 1 is a zeroed
status of 16 words, and SHADER.out receives both afterwards.
"""

import sys
from pathlib import Path

import wgpu


def run(device: wgpu.GPUDevice, shader: Path) -> None:
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    contents = [Path(f"{shader}.in").read_bytes(), bytes(64)]
    buffers = [device.create_buffer_with_data(data=data, usage=usage) for data in contents]
    kinds = [
        {"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": "storage"}} for n in (0, 1)
    ]
    layout = device.create_bind_group_layout(entries=kinds)
    entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
    module = device.create_shader_module(
        code=shader.read_bytes() if shader.suffix == ".spv" else shader.read_text()
    )
    pipeline = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": module, "entry_point": "main"},
    )
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
    work.dispatch_workgroups(1)
    work.end()
    device.queue.submit([encoder.finish()])
    Path(f"{shader}.out").write_bytes(b"".join(device.queue.read_buffer(buffer) for buffer in buffers))


if __name__ == "__main__":
    gpu = wgpu.gpu.request_adapter_sync().request_device_sync()
    for path in sys.argv[1:]:
        print(path, file=sys.stderr)
        run(gpu, Path(path))
