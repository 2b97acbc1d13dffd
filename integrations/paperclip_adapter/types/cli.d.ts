export declare function printHermesStreamEvent(raw: string, debug?: boolean): void;
