//! A drawing of lines, dots and labels, as SVG or as pixels.

use std::fmt::Write;
use std::io;
use std::path::Path;

use glam::{IVec2, Vec2, Vec3};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use raywarp_color::to_srgb8;
use raywarp_files::{ErrorKind, Location, Result, check_writable, extension, write_atomically};

const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size16);
/// The width and height of a character, in pixels.
const GLYPH: Vec2 = Vec2::new(get_raster_width(FONT.0, FONT.1) as f32, 16.0);

enum Mark {
    Line {
        points: Vec<Vec2>,
        width: f32,
    },
    /// Text, placed by its top left corner.
    Label {
        corner: Vec2,
        text: String,
    },
}

/// A white page, in pixels from its top left corner. Colours are linear sRGB.
pub struct Canvas {
    size: IVec2,
    marks: Vec<(Mark, Vec3)>,
}

impl Canvas {
    /// An empty page.
    pub fn new(size: IVec2) -> Self {
        Self { size, marks: Vec::new() }
    }

    /// Draws a line with round ends. One of no length is a dot.
    pub fn line(&mut self, points: impl IntoIterator<Item = Vec2>, width: f32, colour: Vec3) {
        self.marks.push((Mark::Line { points: points.into_iter().collect(), width }, colour));
    }

    /// Draws `text`, centred vertically on `point`. The fraction `align` of its width lies to the left of `point`.
    pub fn label(&mut self, point: Vec2, align: f32, text: &str, colour: Vec3) {
        let text = text.replace(char::is_control, " ");
        let corner = (point - GLYPH * Vec2::new(align * text.chars().count() as f32, 0.5)).round();
        self.marks.push((Mark::Label { corner, text }, colour));
    }

    /// Checks that a page can be written to `path`.
    pub fn check(path: &Path) -> Result<()> {
        match extension(path).as_str() {
            "png" | "svg" => check_writable(path),
            _ => {
                Err(Location::file(path)
                    .error(ErrorKind::Unsupported, "a plot's name must end in .png or .svg"))
            }
        }
    }

    /// Writes the page atomically, in the format that the extension names.
    pub fn write(&self, path: &Path) -> Result<()> {
        Self::check(path)?;
        match extension(path).as_str() {
            "svg" => write_atomically(path, |file| io::Write::write_all(file, self.svg().as_bytes())),
            _ => self.write_image(path),
        }
    }

    fn svg(&self) -> String {
        let IVec2 { x: width, y: height } = self.size;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"monospace\" font-size=\"12\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
        );
        for (mark, colour) in &self.marks {
            let [r, g, b] = colour.to_array().map(to_srgb8);
            // Writing to a string cannot fail.
            let _ = match mark {
                Mark::Line { points, width } => {
                    let points =
                        Vec::from_iter(points.iter().map(|point| format!("{:.1},{:.1}", point.x, point.y)))
                            .join(" ");
                    writeln!(
                        svg,
                        r#"<polyline points="{points}" fill="none" stroke="rgb({r},{g},{b})" stroke-width="{width}"/>"#
                    )
                }
                Mark::Label { corner, text } => {
                    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                    writeln!(
                        svg,
                        r#"<text x="{}" y="{}" fill="rgb({r},{g},{b})">{text}</text>"#,
                        corner.x,
                        corner.y + 12.0
                    )
                }
            };
        }
        svg + "</svg>\n"
    }

    fn write_image(&self, path: &Path) -> Result<()> {
        let mut pixels = vec![Vec3::ONE; self.size.element_product() as usize];
        for (mark, colour) in &self.marks {
            mark.cover(|pixel, cover| {
                if pixel.min_element() >= 0 && pixel.cmplt(self.size).all() {
                    // Blending square roots is close to blending encoded values, and keeps thin marks from looking
                    // pale.
                    let old = &mut pixels[(pixel.y * self.size.x + pixel.x) as usize];
                    *old = old.powf(0.5).lerp(colour.powf(0.5), cover).powf(2.0);
                }
            });
        }
        let rgb = Vec::from_iter(pixels.iter().flat_map(Vec3::to_array));
        crate::write(path, self.size.x as u32, self.size.y as u32, &rgb)
    }
}

impl Mark {
    /// Rasterises the mark: calls `paint` with each pixel that it may touch, and with its coverage of that pixel.
    fn cover(&self, mut paint: impl FnMut(IVec2, f32)) {
        match self {
            Self::Line { points, width } => {
                let mut covers = std::collections::HashMap::new();
                for pair in points.windows(2) {
                    let (start, along) = (pair[0], pair[1] - pair[0]);
                    let (low, high) =
                        ((start.min(pair[1]) - width).as_ivec2(), (start.max(pair[1]) + width).as_ivec2());
                    for pixel in
                        (low.y..=high.y).flat_map(|y| (low.x..=high.x).map(move |x| IVec2::new(x, y)))
                    {
                        let offset = pixel.as_vec2() + 0.5 - start;
                        let nearest =
                            along * (offset.dot(along) / along.length_squared().max(1e-6)).clamp(0.0, 1.0);
                        let cover: &mut f32 = covers.entry(pixel).or_default();
                        *cover = cover.max(0.5 * (width + 1.0) - offset.distance(nearest)).min(1.0);
                    }
                }
                covers.into_iter().for_each(|(pixel, cover)| paint(pixel, cover));
            }
            Self::Label { corner, text } => {
                for (index, character) in (0..).zip(text.chars()) {
                    let glyph =
                        get_raster(character, FONT.0, FONT.1).or_else(|| get_raster('?', FONT.0, FONT.1));
                    for (y, row) in (0..).zip(glyph.iter().flat_map(|glyph| glyph.rows())) {
                        for (x, &cover) in (index * GLYPH.x as i32..).zip(row) {
                            paint(corner.as_ivec2() + IVec2::new(x, y), f32::from(cover) / 255.0);
                        }
                    }
                }
            }
        }
    }
}
