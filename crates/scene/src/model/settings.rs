//! How a scene asks to be rendered.

/// How a scene asks to be rendered.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Settings {
    /// How the light is estimated.
    pub integrator: Integrator,
    /// Samples a pixel, at least 1.
    pub spp: u32,
    /// The most segments in a path, or `None` for no limit. As in Mitsuba, 0 gives black, 1 shows
    /// only the emitters that the camera sees, and 2 adds direct lighting.
    pub max_depth: Option<u32>,
    /// How weak paths are ended. That changes the noise and the time, and not the mean.
    pub roulette: Roulette,
    /// The number of segments after which [`Roulette::Mitsuba`] starts, at least 1.
    pub rr_depth: u32,
    /// Whether paths are guided. That too changes only the noise and the time.
    pub guiding: Guiding,
    /// Selects the sequence of random numbers.
    pub seed: u32,
    /// Whether camera rays ignore emitters. Reflections and lighting still show them.
    pub hide_emitters: bool,
    /// Whether passing through a mask's hole, a null surface or thin glass ends a segment, as in Mitsuba's `path`
    /// integrator. Point, spot and distant lights then shine through the glass alone.
    pub holes_are_bounces: bool,
    /// Whether a path counts towards the four pixels around it, where the filter is wider than a pixel. That removes
    /// up to half of the variance. Without it the pixels' errors are independent, as denoisers prefer.
    pub share_samples: bool,
    /// The [exposure](raywarp_image::Tone::exposure) at which the picture is shown, in stops. Radiance stays as it is.
    pub exposure: f32,
}

/// A method of estimating the light that reaches the camera.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Integrator {
    /// Path tracing from the camera, with next-event estimation and multiple importance sampling. It is unbiased.
    Path,
    /// Light tracing: paths start at the lights, and each vertex is connected to the camera. It finds caustics that the
    /// camera sees directly, and leaves smooth mirrors and glass black.
    Light,
    /// Path tracing, joined by light tracing and photon merging where a pilot finds that they pay, or that they bring light
    /// which camera paths never find. Merging blurs that light by about a pixel, and less with every sample.
    Auto,
}

/// A rule for Russian roulette.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Roulette {
    /// The rule that gives the least error in a given time, over many scenes.
    Auto,
    /// The rule of [`Self::Auto`], under which [`Guiding::Auto`] is off.
    Plain,
    /// From [`Settings::rr_depth`] on, a path goes on with the chance of its throughput, and at most 0.95.
    Mitsuba,
}

/// Whether the path tracer learns where the light comes from, and sends more of its rays there if that promises less noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Guiding {
    /// On under [`Roulette::Auto`]. The other rules ask for plain path tracing.
    Auto,
    /// On under any rule.
    On,
    /// Off, so that the samples of two kinds of device differ only by rounding.
    Off,
}

impl Settings {
    /// Whether these settings let paths be [guided](Guiding).
    pub fn is_guided(&self) -> bool {
        let is_on = match self.guiding {
            Guiding::Auto => self.roulette == Roulette::Auto,
            Guiding::On => true,
            Guiding::Off => false,
        };
        is_on && self.integrator != Integrator::Light
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            integrator: Integrator::Auto,
            spp: 64,
            max_depth: None,
            roulette: Roulette::Auto,
            rr_depth: 5,
            guiding: Guiding::Auto,
            seed: 0,
            hide_emitters: false,
            holes_are_bounces: false,
            share_samples: true,
            exposure: 0.0,
        }
    }
}
