// Runs in the page. Each fault has a rule, a message, an element's selector and its box.
(() => {
  const SLACK = 2;
  const VISIBLE = { opacityProperty: true, visibilityProperty: true };
  const page = document.documentElement;
  const elements = () => [...document.querySelectorAll("body, body *")];
  const isShown = (element) => {
    const { width, height } = element.getBoundingClientRect();
    return width > 1 && height > 1 && element.checkVisibility(VISIBLE);
  };
  const ancestors = (element) =>
    element.parentElement ? [element.parentElement, ...ancestors(element.parentElement)] : [];

  const nameOf = (element) => {
    if (element.id) return `#${element.id}`;
    const own = [element.localName, ...[...element.classList].slice(0, 2)].join(".");
    const anchor = ancestors(element).find((each) => each.id);
    return anchor ? `#${anchor.id} ${own}` : own;
  };
  const fault = (rule, element, what, detail = "") => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const area = [x + scrollX, y + scrollY, width, height].map(Math.round);
    return { rule, message: `${nameOf(element)} ${what}`, detail, area };
  };

  const linesOf = (element) =>
    [...element.childNodes]
      .filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())
      .flatMap((node) => {
        // Spaces that are kept hang over the end of a line.
        const pieces = getComputedStyle(element).whiteSpace.startsWith("pre") ? /\S+/g : /[^]+/g;
        return [...node.data.matchAll(pieces)].flatMap(({ index, 0: piece }) => {
          const range = document.createRange();
          range.setStart(node, index);
          range.setEnd(node, index + piece.length);
          return [...range.getClientRects()];
        });
      });
  const isOrnament = (element) =>
    element.closest("[aria-hidden=true]") && !/[\p{L}\p{N}]{2}/u.test(element.textContent);
  const canScrollSideways = () =>
    [page, document.body].every((each) => !each || !/hidden|clip/.test(getComputedStyle(each).overflowX));
  const contains = (element) =>
    element !== page && element !== document.body && getComputedStyle(element).overflowX !== "visible";

  function* overflow() {
    const excess = page.scrollWidth - page.clientWidth;
    if (excess <= SLACK || !canScrollSideways()) return;
    const sticksOut = (element) =>
      [element.getBoundingClientRect(), ...(contains(element) ? [] : linesOf(element))].some(
        ({ left, right }) => right > page.clientWidth + SLACK || (left < -SLACK && right > 0),
      ) && !ancestors(element).some(contains) && getComputedStyle(element).position !== "fixed";
    const culprits = new Set(elements().filter(sticksOut));
    const outermost = [...culprits].filter((each) => !ancestors(each).some((up) => culprits.has(up)));
    for (const element of outermost.length ? outermost : [document.body])
      yield fault("overflow", element, "makes the page scroll sideways", `by ${excess} px`);
  }

  const hasGradient = (element, pseudo) =>
    getComputedStyle(element, pseudo).backgroundImage.includes("gradient(");
  const fades = (holder) =>
    getComputedStyle(holder).maskImage !== "none" || hasGradient(holder, "::after") || hasGradient(holder, "::before") ||
    [...holder.children].some((child) => hasGradient(child) && getComputedStyle(child).position === "absolute");
  const isMoving = (element) => element.getAnimations().some((each) => each.playState === "running");
  const cutsOnPurpose = (holder, style) =>
    style.textOverflow !== "clip" || style.webkitLineClamp !== "none" || isMoving(holder) || fades(holder);
  const groundOf = (element) =>
    [element, ...ancestors(element)]
      .map((each) => getComputedStyle(each).backgroundColor)
      .find((colour) => colour !== "rgba(0, 0, 0, 0)");
  const isDrawn = (holder, style) =>
    !/^(inline|table-row.*)$/.test(style.display) && // a cell may span rows
    (parseFloat(style.borderRightWidth) || groundOf(holder) !== groundOf(holder.parentElement));
  const beside = (line, box) => line.right > box.right + SLACK || line.left < box.left - SLACK;
  const aboveOrBelow = (line, box) => {
    const leading = line.height / 4; // a line's box is taller than its letters
    return line.bottom - leading > box.bottom + SLACK || line.top + leading < box.top - SLACK;
  };
  const overlaps = (line, box) =>
    line.right > box.left && line.left < box.right && line.bottom > box.top && line.top < box.bottom;
  const scrolls = (how) => how === "auto" || how === "scroll";

  // The fault of the nearest box that this element's text crosses.
  function crossing(element, lines) {
    let isFloating = false;
    for (const holder of [element, ...ancestors(element)].slice(0, -2)) {
      const style = getComputedStyle(holder);
      const box = holder.getBoundingClientRect();
      if (cutsOnPurpose(holder, style) || (!isFloating && !isShown(holder))) return;
      const clips = style.overflowX !== "visible" || style.overflowY !== "visible";
      const leaves = (line) =>
        (!scrolls(style.overflowX) && beside(line, box)) || (!scrolls(style.overflowY) && aboveOrBelow(line, box));
      // What lies wholly outside is another slide, or is hidden.
      const isCut = !isFloating && lines.some((line) => overlaps(line, box)) && lines.some(leaves);
      if (isCut && clips) return ["clipped", holder, "cuts its text off"];
      if (isCut && isDrawn(holder, style)) return ["overflow", holder, "lets its text spill out"];
      if (clips) return;
      if (style.position === "fixed") return atTheEdge(holder, lines);
      isFloating ||= isCut || style.position === "absolute";
    }
    return canScrollSideways() ? undefined : atTheEdge(element, lines);
  }

  function atTheEdge(holder, lines) {
    const screen = { left: 0, right: page.clientWidth, top: -Infinity, bottom: Infinity };
    const isPartlyShown = overlaps(holder.getBoundingClientRect(), screen);
    if (isPartlyShown && lines.some((line) => beside(line, screen)))
      return ["clipped", holder, "has text beyond the window's edge"];
  }

  function* textBeyondItsBox() {
    const blamed = new Map();
    for (const element of elements().filter((each) => isShown(each) && !isOrnament(each))) {
      const lines = linesOf(element);
      const found = lines.length ? crossing(element, lines) : undefined;
      if (found) blamed.set(found[1], fault(...found));
    }
    yield* blamed.values();
  }

  function* brokenImages() {
    for (const image of document.images) {
      const isEmpty = image.getAttribute("src") === "" && isShown(image) && !image.matches("[data-src]");
      const isBroken = image.complete && !image.naturalWidth && (image.currentSrc || isEmpty);
      if (isBroken && image.checkVisibility())
        yield {
          ...fault("broken-image", image, `cannot show ${image.getAttribute("src")?.slice(0, 100) || "its source"}`),
          source: image.currentSrc || null,
        };
    }
  }

  // The best contrast with any colour of the gradient behind it, if all of those are opaque.
  function contrastOnGradient(element) {
    const { Color, getContrast } = axe.commons.color;
    const colourOf = (text) => new Color().parseString(text);
    const behind = getComputedStyle([element, ...ancestors(element)].find((each) => hasGradient(each)) ?? element);
    const stops = (behind.backgroundImage.match(/(rgba?|oklch|oklab|lch|lab|color)\([^)]*\)/g) ?? []).map(colourOf);
    const isPlain = stops.length && stops.every((stop) => stop.alpha === 1) && behind.backgroundClip !== "text";
    const ink = colourOf(getComputedStyle(element).color);
    return isPlain ? Math.max(...stops.map((stop) => getContrast(stop, ink))) : Infinity;
  }

  // axe leaves it to a person where text has the very colour of its ground, or lies on a gradient.
  async function* lowContrast() {
    const options = { runOnly: ["color-contrast"], elementRef: true, iframes: false };
    const { violations, incomplete } = await axe.run(document, options);
    const sure = new Set(violations.flatMap((result) => result.nodes));
    for (const node of [...sure, ...incomplete.flatMap((result) => result.nodes)]) {
      const { data, message } = node.any[0] ?? {};
      const isOnGradient = data?.messageKey === "bgGradient";
      const ratio = isOnGradient ? contrastOnGradient(node.element) : data?.contrastRatio;
      const isLow = sure.has(node) || data?.messageKey === "equalRatio" ||
        (isOnGradient && ratio < parseFloat(data.expectedContrastRatio));
      // With the ratio in its name, debt does not cover a worse one.
      if (isLow && !isOrnament(node.element))
        yield fault("low-contrast", node.element, `has too little contrast (${ratio?.toFixed(1)}:1)`, isOnGradient ? "" : message);
    }
  }

  const LOADING_NAME = /^(?!(.*-)?(not?|hide)-)((.*-)?(spinner|loader|loading|skeleton)|spinner-(border|grow)|(fa|animate)-spin)$/i;
  const saysLoading = (element) =>
    /^\s*loading\b.{0,40}(…|\.\.\.)\s*$/i.test(element.textContent) ||
    (/^\s*loading\s*$/i.test(element.textContent) && !element.closest("a, li, th, dt, label, option"));
  const isLoadingSign = (element) =>
    element.matches("[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])") ||
    [element.id, ...element.classList].some((name) => LOADING_NAME.test(name)) ||
    (!element.children.length && saysLoading(element));
  const loadingSigns = () => elements().filter((each) => isLoadingSign(each) && isShown(each));
  const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

  // It looks three times in the second half, since a short loop could fool two looks.
  async function watch(seconds) {
    await pause(seconds / 2);
    const looks = [];
    for (const share of [0, 0.19, 0.31]) {
      await pause(seconds * share);
      const media = [...document.querySelectorAll("video, audio")];
      looks.push({ signs: loadingSigns(), times: new Map(media.map((m) => [m, m.currentTime])) });
    }
    const { signs, times } = looks.at(-1);
    const stuck = looks.every((look) => look.signs.length) ? signs : [];
    const frozen = [...times.keys()].filter(
      (media) =>
        (media.autoplay || !media.paused) && !media.ended &&
        looks.every((look) => look.times.get(media) === times.get(media)),
    );
    return [
      ...stuck
        .filter((sign) => !ancestors(sign).some((up) => stuck.includes(up)))
        .map((sign) => fault("stuck-loading", sign, "is still loading", `after ${seconds} s`)),
      ...frozen.map((media) => fault("frozen-playback", media, "does not play", `in ${seconds} s`)),
    ];
  }

  async function look() {
    for (const image of document.images) image.loading = "eager";
    const loaded = [document.fonts.ready, ...[...document.images].map((image) => image.decode())];
    await Promise.race([Promise.allSettled(loaded), pause(5)]);
    for (const animation of document.getAnimations())
      if (animation.effect.getComputedTiming().endTime !== Infinity) animation.finish();
    const faults = [...overflow(), ...textBeyondItsBox(), ...brokenImages()];
    for await (const each of lowContrast()) faults.push(each);
    const hasContent = (element) =>
      linesOf(element).length || element.shadowRoot || getComputedStyle(element).backgroundImage !== "none" ||
      element.matches("img, svg, canvas, video, audio, iframe, input, button, progress, textarea, select");
    if (document.body && !elements().some((each) => each.checkVisibility(VISIBLE) && hasContent(each)))
      faults.push(fault("blank", document.body, "shows nothing"));
    return faults;
  }

  // Whether a person could see it, by scrolling if need be. Some appear only when scrolled to.
  async function canBeSeen(element) {
    const [x, y] = [scrollX, scrollY];
    const { top } = element.getBoundingClientRect();
    scrollBy({ top: top < innerHeight ? 0 : top - innerHeight / 2, behavior: "instant" });
    if (scrollY !== y) await pause(0.1);
    const box = element.getBoundingClientRect();
    const right = canScrollSideways() ? page.scrollWidth : page.clientWidth;
    let isSeen = isShown(element) && overlaps(box, { left: -scrollX, right, top: -scrollY, bottom: Infinity });
    for (const holder of [element, ...ancestors(element)].slice(0, -2)) {
      const style = getComputedStyle(holder);
      if (scrolls(style.overflowX) || scrolls(style.overflowY)) {
        isSeen = isShown(element);
        break;
      }
      if (style.overflow !== "visible") isSeen &&= overlaps(box, holder.getBoundingClientRect());
      if (style.position === "fixed" || style.position === "absolute") break;
    }
    scrollTo({ left: x, top: y, behavior: "instant" });
    return isSeen;
  }

  return { canBeSeen, look, watch };
})()
