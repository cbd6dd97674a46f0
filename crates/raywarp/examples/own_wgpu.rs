//! A wgpu application that owns its window, its device and its texture, and lets a raywarp kernel paint that texture.
//!
//! The kernel traces rays among mirrored spheres by plain recursion. Its pixels never leave the GPU.
//!
//! ```sh
//! cargo run --release --example own_wgpu
//! ```

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use raywarp::kernel::glam::{UVec2, Vec2, Vec3};
use raywarp::kernel::{StorageTexture, Texture, kernel, kernels, unbounded};
use raywarp::runtime::{Device, Launch, wgpu};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

kernels!();

/// The light that arrives along a ray, among five spheres over a chequered floor.
#[unbounded]
fn trace(origin: Vec3, direction: Vec3, time: f32, depth: u32) -> Vec3 {
    let to_floor = if direction.y < 0.0 { -origin.y / direction.y } else { f32::MAX };
    let (mut distance, mut normal, mut tint) = (to_floor, Vec3::Y, Vec3::ZERO);
    for sphere in 0..5 {
        let turn = Vec2::from_angle(time + 1.2566 * sphere as f32);
        let centre = Vec3::new(2.0 * turn.x, 1.0, 2.0 * turn.y);
        let along = (centre - origin).dot(direction);
        let t = along - (1.0 - (centre - origin).length_squared() + along * along).max(0.0).sqrt();
        if t > 1e-3 && t < along && t < distance {
            (distance, normal) = (t, origin + t * direction - centre);
            tint = 0.6 + 0.35 * Vec3::new(turn.x, turn.y, -turn.x);
        }
    }
    if distance == f32::MAX || depth == 0 {
        return Vec3::ONE.lerp(Vec3::new(0.2, 0.4, 0.9), direction.y.abs().sqrt());
    }
    let point = origin + distance * direction;
    let mirrored = trace(point, direction.reflect(normal), time, depth - 1);
    let is_dark = (point.x.floor() + point.z.floor()).rem_euclid(2.0) < 1.0;
    if distance == to_floor { 0.25 * mirrored + if is_dark { 0.02 } else { 0.45 } } else { tint * mirrored }
}

#[kernel]
fn paint(thread: u32, time: f32, picture: &StorageTexture) {
    let size = picture.size();
    let pixel = UVec2::new(thread % size.x, thread / size.x);
    let point = (pixel.as_vec2() + 0.5 - 0.5 * size.as_vec2()) / size.y as f32;
    let direction = Vec3::new(point.x, -point.y - 0.3, -1.0).normalize();
    picture.store(pixel, trace(Vec3::new(0.0, 3.5, 8.0), direction, time, 8).extend(1.0));
}

/// The application's own shader, which copies the picture to the window.
const SHOW: &str = "
    @group(0) @binding(0) var picture: texture_2d<f32>;
    @vertex fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
        return vec4f(f32(index % 2) * 4 - 1, f32(index / 2) * 4 - 1, 0, 1);
    }
    @fragment fn pixel(@builtin(position) position: vec4f) -> @location(0) vec4f {
        return textureLoad(picture, vec2u(position.xy), 0);
    }";

/// All that is drawn with. Only `kernels` is raywarp's.
struct Graphics {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    picture: Option<wgpu::Texture>,
    kernels: Device,
}

impl Graphics {
    fn new(adapter: &wgpu::Adapter, format: wgpu::TextureFormat) -> Result<Self, Box<dyn Error>> {
        let required_features = adapter.features() & Device::wgpu_features();
        let descriptor = wgpu::DeviceDescriptor { required_features, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(SHOW.into()),
        });
        let (entry_point, compilation_options) = (None, wgpu::PipelineCompilationOptions::default());
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point,
                compilation_options: compilation_options.clone(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point,
                compilation_options,
                targets: &[Some(format.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        Ok(Self { kernels: Device::from_wgpu(&device, &queue), device, queue, pipeline, picture: None })
    }

    fn texture(
        &self,
        size: wgpu::Extent3d,
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> wgpu::Texture {
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
            texture_binding_view_dimension: None,
        })
    }

    fn draw(&mut self, target: &wgpu::Texture, time: f32) -> Result<(), Box<dyn Error>> {
        let (size, usage) =
            (target.size(), wgpu::TextureUsages::STORAGE_BINDING | wgpu::TextureUsages::TEXTURE_BINDING);
        let picture = self.picture.take().filter(|picture| picture.size() == size);
        let picture = picture.unwrap_or_else(|| self.texture(size, wgpu::TextureFormat::Rgba16Float, usage));

        // These two lines are all that raywarp does in a frame.
        let mut wrapped: Texture = self.kernels.wrap_texture(&picture)?;
        self.kernels
            .launch(Launch::new(size.width * size.height).cost(1.0), paint::call(time, &mut wrapped))?;

        let resource = wgpu::BindingResource::TextureView(&picture.create_view(&Default::default()));
        let (layout, entries) =
            (&self.pipeline.get_bind_group_layout(0), &[wgpu::BindGroupEntry { binding: 0, resource }]);
        let group =
            self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        let view = &target.create_view(&Default::default());
        let attachment = wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
        self.picture = Some(picture);
        Ok(())
    }
}

struct Screen {
    window: Arc<Window>,
    surface: wgpu::Surface<'static>,
    configuration: wgpu::SurfaceConfiguration,
    graphics: Graphics,
    start: Instant,
}

impl Screen {
    fn open(events: &ActiveEventLoop) -> Result<Self, Box<dyn Error>> {
        let window = Arc::new(events.create_window(Window::default_attributes().with_title("own_wgpu"))?);
        let instance = wgpu::Instance::default();
        let surface = instance.create_surface(window.clone())?;
        let wanted = wgpu::RequestAdapterOptions { compatible_surface: Some(&surface), ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&wanted))?;
        let configuration =
            surface.get_default_config(&adapter, 1, 1).ok_or("the GPU cannot draw to the window")?;
        let graphics = Graphics::new(&adapter, configuration.format)?;
        Ok(Self { window, surface, configuration, graphics, start: Instant::now() })
    }

    fn redraw(&mut self) -> Result<(), Box<dyn Error>> {
        let size = self.window.inner_size();
        let configuration = wgpu::SurfaceConfiguration {
            width: size.width.max(1),
            height: size.height.max(1),
            ..self.configuration.clone()
        };
        if self.surface.get_configuration().as_ref() != Some(&configuration) {
            self.surface.configure(&self.graphics.device, &configuration);
        }
        match self.surface.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame) => {
                self.graphics.draw(&frame.texture, 0.5 * self.start.elapsed().as_secs_f32())?;
                self.graphics.queue.present(frame);
            }
            _ => self.surface.configure(&self.graphics.device, &configuration),
        }
        self.window.request_redraw();
        Ok(())
    }
}

/// The screen once it is open, or what ended the application.
struct Application(Result<Option<Screen>, Box<dyn Error>>);

impl ApplicationHandler for Application {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        self.0 = Screen::open(events).map(Some).inspect_err(|_| events.exit());
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match (&mut self.0, event) {
            (Ok(Some(screen)), WindowEvent::RedrawRequested) => {
                if let Err(error) = screen.redraw() {
                    self.0 = Err(error);
                    events.exit();
                }
            }
            (_, WindowEvent::CloseRequested) => events.exit(),
            _ => {}
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut application = Application(Ok(None));
    EventLoop::new()?.run_app(&mut application)?;
    application.0.map(drop)
}

#[test]
fn the_application_draws_what_the_kernel_computes_on_the_cpu() {
    let Ok(adapter) = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))
    else {
        return raywarp_testing::skip("a GPU");
    };
    let (format, size) = (
        wgpu::TextureFormat::Rgba8UnormSrgb,
        wgpu::Extent3d { width: 64, height: 48, depth_or_array_layers: 1 },
    );
    let mut graphics = Graphics::new(&adapter, format).unwrap();
    let target = graphics.texture(
        size,
        format,
        wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
    );
    graphics.draw(&target, 0.3).unwrap();
    let drawn = graphics.kernels.wrap_texture::<Texture>(&target).unwrap().read().unwrap();
    let mut expected = Texture::zeroed(UVec2::new(64, 48), raywarp::kernel::Format::Rgba32Float).unwrap();
    Device::cpu().launch(64 * 48, paint::call(0.3, &mut expected)).unwrap();
    // At the edge of a square or a sphere, rounding decides what a ray meets.
    let differing =
        drawn.iter().zip(expected.read().unwrap()).filter(|(a, b)| !a.abs_diff_eq(*b, 0.01)).count();
    assert!(differing < 30, "{differing} pixels differ");
}
