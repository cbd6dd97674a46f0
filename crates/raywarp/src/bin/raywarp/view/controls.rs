//! What the mouse and the keys do to the camera.

use std::collections::HashMap;
use std::time::Instant;

use raywarp::scene::Camera;
use raywarp::scene::glam::{UVec2, Vec2, Vec3};
use winit::event::{MouseButton, MouseScrollDelta, WindowEvent};
use winit::keyboard::{KeyCode, PhysicalKey};

use super::pose::Pose;

/// The angle in radians by which a drag over the window's height orbits the camera.
const ORBIT_ANGLE: f32 = 2.0;
/// The angle in radians by which such a drag turns the camera on the spot.
const LOOK_ANGLE: f32 = 1.5;
/// The factor on the distance to the target for one notch of the wheel.
const NOTCH: f32 = 0.9;
/// The pixels of scrolling on a touchpad that count as one notch.
const NOTCH_PIXELS: f32 = 40.0;
/// The speed of flight, in distances to the target a second, and the factor on it with Shift.
const SPEED: f32 = 0.4;
const FAST_FACTOR: f32 = 4.0;

pub struct Controls {
    pub pose: Pose,
    pub shift: bool,
    pointer: Option<Vec2>,
    button: Option<MouseButton>,
    /// The direction of each movement key that is held down.
    held: HashMap<KeyCode, Vec3>,
    /// The time up to which the held keys have moved the camera.
    flown: Instant,
}

impl Controls {
    pub fn new(pose: Pose) -> Self {
        Self { pose, shift: false, pointer: None, button: None, held: HashMap::new(), flown: Instant::now() }
    }

    /// Acts on an event in a window of `size` that shows `camera`, and returns whether it was one of these controls.
    pub fn handle(&mut self, event: &WindowEvent, camera: Camera, size: UVec2) -> bool {
        match *event {
            WindowEvent::ModifiersChanged(modifiers) => self.shift = modifiers.state().shift_key(),
            WindowEvent::Focused(false) => {
                self.held.clear();
                self.button = None;
            }
            WindowEvent::MouseInput { state, button, .. } => {
                self.button = state.is_pressed().then_some(button)
            }
            WindowEvent::CursorMoved { position, .. } => {
                let now = Vec2::new(position.x as f32, position.y as f32);
                let moved = now - self.pointer.replace(now).unwrap_or(now);
                match (self.button, self.shift) {
                    _ if moved == Vec2::ZERO => {}
                    (Some(MouseButton::Left), false) => self.pose.orbit(ORBIT_ANGLE * moved / size.y as f32),
                    (Some(MouseButton::Right), _) => self.pose.look(LOOK_ANGLE * moved / size.y as f32),
                    (Some(MouseButton::Left | MouseButton::Middle), _) => {
                        self.pose
                            .shift(self.pose.pixel_size(camera, size) * Vec3::new(-moved.x, moved.y, 0.0));
                    }
                    _ => {}
                }
            }
            WindowEvent::MouseWheel { delta, .. } => self.pose.dolly(
                NOTCH.powf(
                    match delta {
                        MouseScrollDelta::LineDelta(_, notches) => notches,
                        MouseScrollDelta::PixelDelta(pixels) => pixels.y as f32 / NOTCH_PIXELS,
                    }
                    .clamp(-20.0, 20.0),
                ),
            ),
            WindowEvent::KeyboardInput { ref event, .. } => {
                let PhysicalKey::Code(key) = event.physical_key else { return false };
                let Some(direction) = flight(key) else { return false };
                self.fly();
                match event.state.is_pressed() {
                    true => self.held.insert(key, direction),
                    false => self.held.remove(&key),
                };
            }
            _ => return false,
        }
        true
    }

    /// Moves as far as the keys have taken the camera since the last call, and returns whether any is still down.
    pub fn fly(&mut self) -> bool {
        let seconds = std::mem::replace(&mut self.flown, Instant::now()).elapsed().as_secs_f32();
        let speed = if self.shift { FAST_FACTOR * SPEED } else { SPEED };
        self.pose.shift(seconds * speed * self.held.values().sum::<Vec3>().normalize_or_zero());
        !self.held.is_empty()
    }
}

/// The direction in which a key moves the camera. Keys are identified by their place on the keyboard, whatever its
/// layout.
fn flight(key: KeyCode) -> Option<Vec3> {
    Some(match key {
        KeyCode::KeyW | KeyCode::ArrowUp => Vec3::Z,
        KeyCode::KeyS | KeyCode::ArrowDown => Vec3::NEG_Z,
        KeyCode::KeyD | KeyCode::ArrowRight => Vec3::X,
        KeyCode::KeyA | KeyCode::ArrowLeft => Vec3::NEG_X,
        KeyCode::KeyE | KeyCode::PageUp => Vec3::Y,
        KeyCode::KeyQ | KeyCode::PageDown => Vec3::NEG_Y,
        _ => return None,
    })
}
