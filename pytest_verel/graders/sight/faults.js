// Runs in the page. Each fault has a rule, a message, an element's selector and its box.
(() => {
  const SLACK = 2;
  const page = document.documentElement;
  const elements = () => [...document.querySelectorAll("body, body *")];
  const isShown = (element) => {
    const { width, height } = element.getBoundingClientRect();
    const options = { opacityProperty: true, visibilityProperty: true };
    return width > 1 && height > 1 && element.checkVisibility(options);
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
        const range = document.createRange();
        range.selectNodeContents(node);
        return [...range.getClientRects()];
      });
  const contains = (element) =>
    element !== page && element !== document.body && getComputedStyle(element).overflowX !== "visible";

  function* overflow() {
    const excess = page.scrollWidth - page.clientWidth;
    if (excess <= SLACK) return;
    const sticksOut = (element) =>
      [element.getBoundingClientRect(), ...(contains(element) ? [] : linesOf(element))].some(
        ({ left, right }) => right > page.clientWidth + SLACK || (left < -SLACK && right > 0),
      ) && !ancestors(element).some(contains) && getComputedStyle(element).position !== "fixed";
    const culprits = new Set(elements().filter(sticksOut));
    const outermost = [...culprits].filter((each) => !ancestors(each).some((up) => culprits.has(up)));
    for (const element of outermost.length ? outermost : [document.body])
      yield fault("overflow", element, "makes the page scroll sideways", `by ${excess} px`);
  }

  // A box with an ellipsis, a scroll bar or a fade cuts its text on purpose.
  const cutsOnPurpose = (style) =>
    style.textOverflow !== "clip" || style.webkitLineClamp !== "none" || style.maskImage !== "none" ||
    [style.overflowX, style.overflowY].some((how) => how === "auto" || how === "scroll");
  const isDrawn = (style) =>
    style.display !== "inline" &&
    (parseFloat(style.borderRightWidth) || style.backgroundColor !== "rgba(0, 0, 0, 0)");
  const outside = (line, box) => {
    const leading = line.height / 4; // a line's box is taller than its letters
    return (
      line.right > box.right + SLACK || line.left < box.left - SLACK ||
      line.bottom - leading > box.bottom + SLACK || line.top + leading < box.top - SLACK
    );
  };
  const overlaps = (line, box) =>
    line.right > box.left && line.left < box.right && line.bottom > box.top && line.top < box.bottom;

  function* textBeyondItsBox() {
    const blamed = new Set();
    for (const element of elements().filter(isShown)) {
      const lines = linesOf(element);
      for (const holder of lines.length ? [element, ...ancestors(element).slice(0, -2)] : []) {
        const style = getComputedStyle(holder);
        const box = holder.getBoundingClientRect();
        if (cutsOnPurpose(style) || !isShown(holder) || style.animationName !== "none") break;
        const clips = style.overflowX !== "visible" || style.overflowY !== "visible";
        // What lies wholly outside is another slide, or is hidden.
        const isCut = lines.some((l) => overlaps(l, box)) && lines.some((l) => outside(l, box));
        if (isCut && (clips || isDrawn(style))) {
          if (!blamed.has(holder))
            yield clips
              ? fault("clipped", holder, "cuts its text off")
              : fault("overflow", holder, "lets its text spill out");
          blamed.add(holder);
        }
        if (clips || isCut || style.position === "absolute" || style.position === "fixed") break;
      }
    }
  }

  function* brokenImages() {
    for (const image of document.images) {
      const isBroken = image.complete && !image.naturalWidth && image.currentSrc;
      if (isBroken && image.checkVisibility())
        yield {
          ...fault("broken-image", image, `cannot show ${image.getAttribute("src")?.slice(0, 100)}`),
          source: image.currentSrc,
        };
    }
  }

  async function* lowContrast() {
    const { violations } = await axe.run(document, { runOnly: ["color-contrast"], elementRef: true, iframes: false });
    for (const node of violations.flatMap((violation) => violation.nodes))
      yield fault("low-contrast", node.element, "has too little contrast", node.any[0]?.message);
  }

  const isLoadingSign = (element) =>
    element.matches("[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])") ||
    [element.id, ...element.classList].some((name) => /^(.*-)?(spinner|loader|loading|skeleton)$/i.test(name)) ||
    (!element.children.length && /^\s*loading[\s.…]*$/i.test(element.textContent));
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
    if (document.body && !elements().some(hasContent)) faults.push(fault("blank", document.body, "shows nothing"));
    return faults;
  }

  return { look, watch };
})()
