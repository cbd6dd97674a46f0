//! The window: it passes input on to the worker, and shows the frames that come back.

use std::num::NonZeroU32;
use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use raywarp::image::Tone;
use raywarp::scene::Camera;
use raywarp::scene::glam::UVec2;
use softbuffer::{Context, Surface};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

use super::Message;
use super::controls::Controls;
use super::overlay::{GREY, Overlay, RED};
use super::picture::Frame;
use super::pose::Pose;
use super::source::Stage;
use super::worker::Request;
use crate::Failure;
use crate::picture::MAX_STOPS;

pub const HELP: &str = "\
Left drag    orbit              W A S D Q E  fly, faster with Shift
Right drag   look around        + -          exposure
Middle drag  pan (Shift+left)   [ ]          field of view
Wheel        nearer, farther    R            the scene's own camera
H            show or hide this  P            save a PNG, with Shift an EXR";

/// The time between moves in flight.
const TICK: Duration = Duration::from_millis(15);
/// How long a remark stays in the window.
const REMARK_TIME: Duration = Duration::from_secs(3);
/// The change of exposure for one press of a key, in stops.
const EXPOSURE_STEP: f32 = 0.5;
/// The factor on the width of the view for one press of a key.
const ZOOM_STEP: f32 = 1.1;
/// The largest fraction of a screen's width and height that a new window takes.
const SCREEN_SHARE: f32 = 0.9;

pub struct ViewerWindow {
    name: String,
    requests: Sender<Request>,
    surface: Option<Surface<Rc<Window>, Rc<Window>>>,
    size: UVec2,
    /// The scene's own camera, and its pose.
    camera: Camera,
    home: Pose,
    controls: Controls,
    tone: Tone,
    /// What the worker was last asked to show.
    asked: Option<(Pose, UVec2)>,
    frame: Frame,
    title: String,
    /// Why the scene's files cannot be loaded.
    fault: Option<String>,
    /// A line of text that is shown for a while, and when it disappears.
    remark: Option<(String, Instant)>,
    shows_help: bool,
    outcome: Result<(), Failure>,
}

impl ViewerWindow {
    pub fn new(path: Option<&Path>, stage: &Stage, tone: Tone, requests: Sender<Request>) -> Self {
        let mut viewer = Self {
            name: path.map_or("smallpt".into(), |path| path.display().to_string()),
            requests,
            surface: None,
            size: stage.scene.film.resolution,
            camera: stage.camera,
            home: stage.pose,
            controls: Controls::new(stage.pose),
            tone,
            asked: None,
            frame: Frame::default(),
            title: String::new(),
            fault: None,
            remark: None,
            shows_help: false,
            outcome: Ok(()),
        };
        viewer.request(Request::Tone(tone));
        viewer.remark("H shows the controls".into());
        viewer
    }

    /// Closes the window and lets the worker end. The result says whether anything failed.
    pub fn close(self) -> Result<(), Failure> {
        self.outcome
    }

    fn open(&mut self, events: &ActiveEventLoop) -> Result<(), Failure> {
        let screen = events.primary_monitor().or_else(|| events.available_monitors().next());
        if let Some(room) = screen.map(|screen| pixels(screen.size())).filter(|room| room.min_element() > 0) {
            let scale = (SCREEN_SHARE * room.as_vec2() / self.size.as_vec2()).min_element().min(1.0);
            self.size = (scale * self.size.as_vec2()).as_uvec2().max(UVec2::ONE);
        }
        let attributes = Window::default_attributes()
            .with_title("raywarp")
            .with_inner_size(PhysicalSize::new(self.size.x, self.size.y));
        let window = Rc::new(events.create_window(attributes)?);
        self.resize(window.inner_size());
        let surface = Context::new(window.clone()).and_then(|context| Surface::new(&context, window));
        self.surface = Some(surface.map_err(cannot_draw)?);
        Ok(())
    }

    /// Takes a new size. A minimised window has none, and keeps its picture.
    fn resize(&mut self, size: PhysicalSize<u32>) {
        if pixels(size).min_element() > 0 {
            self.size = pixels(size);
        }
    }

    fn draw(&mut self) -> Result<(), Failure> {
        let (Some(surface), Some(width), Some(height)) =
            (&mut self.surface, NonZeroU32::new(self.size.x), NonZeroU32::new(self.size.y))
        else {
            return Ok(());
        };
        let window = surface.window().clone();
        surface.resize(width, height).map_err(cannot_draw)?;
        let mut buffer = surface.buffer_mut().map_err(cannot_draw)?;
        self.frame.fill(&mut buffer, self.size);
        let mut overlay = Overlay::new(&mut buffer, self.size.x, window.scale_factor());
        let panels = [
            (self.fault.as_deref(), RED),
            (self.shows_help.then_some(HELP), GREY),
            (self.remark.as_ref().map(|(text, _)| text.as_str()), GREY),
        ];
        for (text, background) in panels {
            text.inspect(|text| overlay.panel(text, background));
        }
        buffer.present().map_err(cannot_draw)?;

        let title =
            format!("{} - {} spp - exposure {:+} - raywarp", self.name, self.frame.spp, self.tone.exposure);
        if title != self.title {
            window.set_title(&title);
            self.title = title;
        }
        Ok(())
    }

    fn redraw(&self) {
        self.surface.iter().for_each(|surface| surface.window().request_redraw());
    }

    fn remark(&mut self, text: String) {
        self.remark = Some((text, Instant::now() + REMARK_TIME));
    }

    /// Sends a request to the worker. If the worker is gone, it has failed or panicked, and the viewer ends too.
    fn request(&mut self, request: Request) {
        if self.requests.send(request).is_err() && self.outcome.is_ok() {
            self.outcome = Err("rendering has stopped".into());
        }
    }

    /// Asks for a new picture if the camera or the size has changed.
    fn follow(&mut self) {
        let wanted = (self.controls.pose, self.size);
        if self.surface.is_some() && self.asked.replace(wanted) != Some(wanted) {
            self.request(Request::Show(wanted.0, wanted.1));
        }
    }

    fn press(&mut self, key: &KeyEvent, events: &ActiveEventLoop) {
        match key.logical_key.as_ref() {
            Key::Character("+" | "=") => self.expose(EXPOSURE_STEP),
            Key::Character("-" | "_") => self.expose(-EXPOSURE_STEP),
            Key::Character("[") => self.controls.pose.zoom(ZOOM_STEP),
            Key::Character("]") => self.controls.pose.zoom(ZOOM_STEP.recip()),
            _ if key.repeat => {}
            Key::Character("r" | "R") | Key::Named(NamedKey::Home) => self.controls.pose = self.home,
            Key::Character("h" | "H" | "?") | Key::Named(NamedKey::F1) => self.shows_help ^= true,
            Key::Character("p" | "P") => {
                self.follow();
                self.request(Request::Save(if self.controls.shift { "exr" } else { "png" }));
            }
            Key::Named(NamedKey::Escape) => events.exit(),
            _ => {}
        }
        self.redraw();
    }

    fn expose(&mut self, stops: f32) {
        self.tone.exposure = (self.tone.exposure + stops).clamp(-MAX_STOPS, MAX_STOPS);
        self.request(Request::Tone(self.tone));
    }

    fn keep(&mut self, result: Result<(), Failure>) {
        if result.is_err() {
            self.outcome = result;
        }
    }
}

impl ApplicationHandler<Message> for ViewerWindow {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.surface.is_none() {
            let opened = self.open(events);
            self.keep(opened);
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            _ if self.controls.handle(&event, self.camera, self.size) => {}
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } if event.state.is_pressed() => {
                self.press(&event, events)
            }
            WindowEvent::Resized(size) => self.resize(size),
            WindowEvent::RedrawRequested => {
                let drawn = self.draw();
                self.keep(drawn);
            }
            WindowEvent::CloseRequested | WindowEvent::Destroyed => events.exit(),
            _ => {}
        }
    }

    fn user_event(&mut self, _: &ActiveEventLoop, message: Message) {
        match message {
            Message::Frame(frame) => self.frame = frame,
            Message::Reloaded(Ok(stage)) => {
                // A camera that the user has moved stays where it is.
                if self.controls.pose == self.home {
                    self.controls.pose = stage.pose;
                }
                (self.camera, self.home, self.fault) = (stage.camera, stage.pose, None);
                self.request(Request::Stage(stage));
                self.remark("reloaded".into());
            }
            Message::Reloaded(Err(fault)) => self.fault = Some(fault),
            Message::Saved(outcome) => self.remark(outcome),
            Message::Failed(failure) => self.outcome = Err(failure),
        }
        self.redraw();
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let now = Instant::now();
        let next_move = self.controls.fly().then(|| now + TICK);
        self.follow();
        if self.remark.take_if(|(_, end)| *end <= now).is_some() {
            self.redraw();
        }
        let next = next_move.or(self.remark.as_ref().map(|(_, end)| *end));
        events.set_control_flow(next.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
        if self.outcome.is_err() {
            events.exit();
        }
    }
}

fn pixels(size: PhysicalSize<u32>) -> UVec2 {
    UVec2::new(size.width, size.height)
}

fn cannot_draw(error: softbuffer::SoftBufferError) -> String {
    format!("cannot draw in the window: {error}")
}
